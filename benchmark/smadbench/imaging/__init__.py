"""Reading, warping and blending images. Images are uint8 RGB arrays; points are (x, y)."""

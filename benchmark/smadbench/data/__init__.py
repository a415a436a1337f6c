"""Data sets: reading, registering, splitting, aligning and building them."""

"""The one training loop. It needs only torch, timm and numpy."""

"""DINOv2, a vision transformer that was pretrained without labels."""

"""The compiled loops of the image descriptors."""

"""Image files, decoded to pixels."""

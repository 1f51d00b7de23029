"""Image descriptors, one to a file."""

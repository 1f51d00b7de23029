"""The compiled loops of training."""

"""Settings that are chosen from the training rows."""

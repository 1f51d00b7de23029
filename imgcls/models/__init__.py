"""Classifiers, and the losses and optimisers that they share."""

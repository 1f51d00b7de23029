"""The optimisers and losses that the models share."""

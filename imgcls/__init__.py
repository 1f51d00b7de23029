"""Exact, fast image-classification baselines."""

__version__ = "0.1.0"

"""Exact search and the other compiled loops."""

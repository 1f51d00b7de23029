"""Saved runs as figures and one HTML page."""

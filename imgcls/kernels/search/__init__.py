"""Exact nearest neighbours: cheap lower bounds rule most rows out, and the rest are measured in full."""

from imgcls.kernels.search.driver import nearest

__all__ = ["nearest"]

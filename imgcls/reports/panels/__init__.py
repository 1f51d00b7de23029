"""One function for each figure or table of a report."""

"""Each command's result, as people read it."""

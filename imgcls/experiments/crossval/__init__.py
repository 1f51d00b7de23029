"""Cross-validation: of a whole grid, or of one recipe."""

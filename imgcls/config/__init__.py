"""YAML and overrides in; typed, frozen settings out."""

"""The jobs that users run. Each wires the stages together, and returns what `--json` prints."""

"""Data sets: public ones and users' own, read, split and audited."""

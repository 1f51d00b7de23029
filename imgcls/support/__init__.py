"""The cache, files, threads, progress and tables, for any layer."""

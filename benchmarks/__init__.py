"""imgcls beside its peers. Run one module at a time: `python -m benchmarks.search`."""

"""imgcls beside its peers."""

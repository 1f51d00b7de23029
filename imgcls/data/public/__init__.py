"""The public sets: downloaded, verified and cached."""

"""Finished codebooks: search, and the file format."""

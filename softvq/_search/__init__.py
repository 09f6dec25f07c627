"""The way to the compiled searches: `routes` chooses one, and `searcher` runs it."""

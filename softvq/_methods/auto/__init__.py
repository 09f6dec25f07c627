"""The default method: `plan` chooses what a fit will do, and `run` does it."""

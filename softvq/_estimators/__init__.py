"""The estimators: check the input, run a method, keep the result."""

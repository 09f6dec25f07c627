"""One design method a file."""

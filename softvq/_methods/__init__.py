"""One design method a file. Each has `design(source, run)`, which returns centroids."""

"""Where the rows are: in memory, in a map too large to copy, or on a Dask cluster."""

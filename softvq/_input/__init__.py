"""The edge: what users pass is checked here, once, and turned into the kernels' rows."""

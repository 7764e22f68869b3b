"""Known models that are held as a sparse transition matrix, and the ways to make one."""

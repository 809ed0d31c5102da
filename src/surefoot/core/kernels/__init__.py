"""Inner loops with one source, which runs as plain Python or compiled by Numba."""

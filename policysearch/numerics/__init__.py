"""Threads, and the compiled kernels that know nothing of decisions."""

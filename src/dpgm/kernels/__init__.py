"""Numba kernels: free functions over flat arrays, which release the GIL."""

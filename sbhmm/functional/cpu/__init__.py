"""The Numba kernels. Each runs one recursion on many sequences or speakers at once, one to a SIMD lane."""

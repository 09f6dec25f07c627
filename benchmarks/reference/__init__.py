"""Each method in vectorised NumPy: the benchmarks' baseline and the tests' reference.

Rows are a float matrix, of 0 and 1 for bits. The benchmarks pass float32, which BLAS is fastest
at; the tests pass float64.
"""

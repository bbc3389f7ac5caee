"""Compiled loops over arrays, and the threads that run them.

A kernel trusts the shapes that it is given and checks the values that it reads. Throughout, i is a
row, j a column and k a class; `labels` and `weights` have one item a row. Indices are cast to
`np.uintp` to save Numba's test for negative ones, and `x == x` is false where x is missing (NaN).
"""

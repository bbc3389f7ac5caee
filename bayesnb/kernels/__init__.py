"""Compiled loops over arrays, and the threads that run them.

A kernel trusts the shapes that it is given and checks the values that it reads.
"""

"""Stacking: a weighted mean of the probabilities of several models."""

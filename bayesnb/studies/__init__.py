"""Experiments that set maximum likelihood, MAP and the posterior side by side."""

"""Choosing the members of a stack, and weighing them."""

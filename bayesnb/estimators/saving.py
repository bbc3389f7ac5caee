"""Saving a model and opening it again."""

from bayesnb.estimators.base import Core


class Saving(Core):
    pass

"""How far to trust a prediction."""

from bayesnb.estimators.base import Core


class Uncertain(Core):
    pass

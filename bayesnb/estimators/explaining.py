"""Why a prediction is what it is."""

from bayesnb.estimators.base import Core


class Explaining(Core):
    pass

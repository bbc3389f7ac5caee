"""How far to trust a prediction, as functions of a fitted model."""

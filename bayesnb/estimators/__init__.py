"""The scikit-learn face. It checks arguments and delegates to functions of a fitted model."""

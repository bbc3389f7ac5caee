"""Why a model predicts what it does, and models stated as tables."""

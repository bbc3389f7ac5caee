"""From rows to a fitted model: the plan of families, its statistics, and the fit."""

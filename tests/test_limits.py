"""What is too large is refused, before it is allocated."""

import numpy as np
import pytest

import bayesnb as bnb


def test_a_table_of_too_many_classes_and_levels_is_refused():
    codes = np.arange(2 * 8200) % 8200  # 8200 squared is just above 2**26
    with pytest.raises(ValueError, match=r"limit is 67,108,864. Use fewer classes"):
        bnb.CategoricalNB().fit(codes[:, None], codes)


def test_the_groups_of_an_export_count_together():
    y = np.arange(130_000) % 2  # the log likelihood alone would be within the limit
    X = np.random.default_rng(0).normal(y)[:, None]
    with pytest.raises(ValueError, match=r"4,000 draws for 130,000 rows.*fewer draws"):
        bnb.GaussianNB().fit(X, y).to_arviz(X, y)

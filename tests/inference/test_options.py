"""`sampler` is checked at every fit, also where closed forms leave nothing to sample."""

import pytest

import bayesnb as bnb

X, y = [[1], [2], [5], [7]], [0, 0, 1, 1]


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ({"drows": 3}, "'drows'.*'draws'"),
        ({"nuts": {"max_tredepth": 3}}, "'max_tredepth'.*'max_treedepth'"),
        ({"nuts": 0.9}, "nuts must be a dict"),
        ({"nuts_sampler": "nutpy"}, "'nutpie'.*'nutpy'"),
        ({"var_names": ["rate"]}, "'var_names'"),
        ({"draws": "many"}, "draws must be a whole number"),
        ({"cores": 0}, "cores must be a whole number"),
        ({"target_accept": 95}, "target_accept must lie between"),
    ],
)
def test_a_wrong_option_is_refused(call, sampler, message):
    with pytest.raises(ValueError, match=message):
        getattr(bnb.PoissonNB(sampler=sampler), call)(X, y)


def test_the_rarer_options_of_pymc_are_accepted():
    sampler = {"init": "adapt_diag", "max_treedepth": 8, "nuts": {"target_accept": 0.9}}
    assert bnb.PoissonNB(sampler=sampler).fit(X, y).score(X, y) == 1

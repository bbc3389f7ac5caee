"""Sentinels, zeros and gaps, and that the Python form of each remedy works."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import bayesnb as bnb
from tests.analysis.flawed import CASES, table, y


def findings(model, X, labels=y, check=None):
    found = model.fit(X, labels).diagnose(X, labels).findings
    return [each for each in found if check in (None, each.check)]


def forms(finding):
    return [remedy.python for remedy in finding.remedies]


def follow(python, model, X):
    """The model and the rows after doing as a remedy says."""
    names = {name: getattr(bnb, name) for name in dir(bnb) if name[0].isupper()}
    names |= {"model": model, "X": X, "np": np, "pd": pd}
    if python.startswith("X = "):
        return clone(model), eval(python.removeprefix("X = "), names)
    if python.startswith("NaiveBayes("):
        return eval(python, names), X
    return clone(model).set_params(**eval(f"dict({python})", names)), X


@pytest.mark.parametrize("name", CASES)
def test_a_flaw_is_named_once_and_each_remedy_cures_it(name):
    check, X, family, _ = CASES[name]
    model = bnb.NaiveBayes({"x": family})
    (found,) = findings(model, X)
    assert found.check == check
    for remedy in found.remedies:
        assert "'x'" in remedy.sentence
        assert remedy.python in model.diagnose(X, y).table["advice"][0]
        left = findings(*follow(remedy.python, model, X))
        if remedy.python == "calibrate=True":  # the columns still depend on each other
            assert "calibrate" not in str(forms(left.pop()))
        assert not left


@pytest.mark.parametrize("name", ["zeros far below", "one sentinel", "only gaps", "twin"])
@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_a_preset_is_told_to_use_naive_bayes(name, form):
    model, X = bnb.GaussianNB(), form(CASES[name].X)
    (found,) = findings(model, X)
    assert "NaiveBayes in place of GaussianNB" in found.remedies[-1].sentence
    for python in set(forms(found)) - {"calibrate=True"}:
        assert not findings(*follow(python, model, X))


def test_values_are_those_that_were_planted():
    X = CASES["zeros among counts"].X
    assert findings(bnb.NaiveBayes({"x": bnb.Poisson()}), X)[0].value == (X["x"] == 0).mean()
    X = CASES["gaps"].X
    (found,) = findings(bnb.NaiveBayes({"x": CASES["gaps"].family}), X)
    assert found.value == pytest.approx(np.ptp(X["x"].isna().groupby(y).mean()))
    assert "Gamma(alpha=1.234567, beta=1), missing='informative'" in forms(found)[0]


def test_single_cells_are_found_in_a_large_table_at_both_ends():
    labels = np.arange(50_000) % 2
    x = np.random.default_rng(0).normal(labels)
    x[[11, 40_000]] = -999, 9999
    found = findings(bnb.GaussianNB(), x[:, None], labels)
    assert [(each.check, each.value) for each in found] == [("sentinel", -999), ("sentinel", 9999)]


def test_heavy_tails_rounding_and_random_gaps_raise_no_new_alarm():
    rng = np.random.default_rng(0)
    shape = (600, 20)
    X = np.hstack([rng.lognormal(0, 2, shape), rng.standard_cauchy(shape)])
    X = np.hstack([X, rng.normal(0, 3, shape).round()])
    X[rng.random(X.shape) < 0.2] = np.nan
    assert {each.check for each in findings(bnb.GaussianNB(), X)} == {"fit"}


def test_in_bins_a_sentinel_is_reported_only_if_it_is_mixed_with_real_values():
    for name in "one sentinel", "many sentinels":
        assert not findings(bnb.NaiveBayes(), CASES[name].X)
    model, X = bnb.NaiveBayes({"x": bnb.Nonparametric(cuts=[4, 7])}), CASES["many sentinels"].X
    (found,) = findings(model, X)
    (python,) = forms(found)
    assert not findings(*follow(python, model, X))


def test_columns_that_go_missing_together_count_once():
    X = table(CASES["gaps"].X["x"])
    X["z"] = np.where(X["x"].isna(), np.nan, np.random.default_rng(2).normal(size=600))
    assert not findings(bnb.NaiveBayes(), X, check="gaps")
    assert len(findings(bnb.GaussianNB(), X, check="gaps")) == 1
    for counted, other in "xz", "zx":
        features = {counted: bnb.Gaussian(missing="informative"), other: bnb.Gaussian()}
        assert not findings(bnb.NaiveBayes(features), X, check="gaps")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_gaps_in_a_joint_family_keep_its_columns_together(form):
    X = np.random.default_rng(0).poisson(3, (600, 4)).astype(float)
    X[CASES["gaps"].X["x"].isna(), 0] = np.nan
    model = bnb.NaiveBayes(bnb.Multinomial())
    (found,) = findings(model, form(X), check="gaps")
    assert forms(found) == ["features=Multinomial(missing='informative')"]
    assert not findings(*follow(forms(found)[0], model, form(X)), check="gaps")


def test_another_family_keeps_informative_gaps():
    X = CASES["two peaks"].X.assign(x=lambda X: X["x"].mask(CASES["gaps"].X["x"].isna()))
    model = bnb.NaiveBayes({"x": bnb.Gaussian(missing="informative")})
    (found,) = findings(model, X)
    assert not findings(*follow(forms(found)[0], model, X))


def test_log_normal_is_not_offered_where_it_cannot_serve():
    labels = np.arange(30_000) % 2
    x = np.random.default_rng(0).lognormal(labels)
    x[5] = 0  # most likely outside the sample
    (found,) = findings(bnb.GaussianNB(), x[:, None], labels)
    assert "Nonparametric()" in forms(found)[0]
    X = table(np.exp(CASES["two peaks"].X["x"] / 3))
    (found,) = findings(bnb.NaiveBayes({"x": bnb.LogNormal()}), X)
    assert "Nonparametric()" in forms(found)[0]


def test_bursts_of_counts_are_cured_by_presence():
    rng = np.random.default_rng(0)
    counts = rng.poisson(1, (600, 30)) * rng.choice([0, 6], (600, 30))
    texts = [" ".join(np.repeat([f"w{j}" for j in range(30)], row)) for row in counts]
    for model, X in (bnb.MultinomialNB(), counts), (bnb.NaiveBayes(bnb.Text()), texts):
        (found,) = findings(model, X, check="fit")
        assert not findings(*follow(forms(found)[0], model, X), check="fit")


@pytest.mark.parametrize("calibrate", [True, "temperature", 0.5])
def test_a_calibrated_model_is_not_told_to_calibrate(calibrate):
    (found,) = findings(bnb.NaiveBayes(calibrate=calibrate), CASES["twin"].X)
    together = "features={('fine', 'x'): MultivariateGaussian()}"
    assert forms(found) == [together, "features={'x': 'drop'}"]


def test_a_model_fitted_by_pymc_gets_a_fixed_exponent():
    model, X = bnb.GaussianNB(engine="pymc", method="map"), CASES["twin"].X
    (found,) = findings(model, X)
    assert forms(found)[0] == "calibrate=0.5"
    assert set(follow("calibrate=0.5", model, X)[0].fit(X, y).exponents_.values()) == {0.5}


def test_a_map_without_a_mode_is_cured_by_the_posterior():
    X = table(np.where(np.arange(600) == 0, "rare", "usual"))
    model = bnb.NaiveBayes({"x": bnb.Categorical(bnb.Dirichlet(0.5))}, method="map")
    with pytest.warns(UserWarning, match="no mode"):
        (found,) = findings(model, X, check="mode")
    assert not findings(*follow(forms(found)[0], model, X), check="mode")


@pytest.mark.parametrize(
    ("check", "poor", "better"),
    [
        ("ess", {"draws": 20, "tune": 100}, {"draws": 4000, "tune": 2000}),
        ("divergences", {"target_accept": 0.001}, {"target_accept": 0.99}),
    ],
)
def test_a_poor_run_is_cured_by_other_options(check, poor, better):
    sampler = poor | {"chains": 2}
    model, X = bnb.GaussianNB(engine="pymc", sampler=sampler, random_state=0), table(0)[["fine"]]
    with warnings.catch_warnings(action="ignore"):
        (found,) = findings(model, X, check=check)
    assert forms(found) == [f"sampler={sampler | better}"]
    assert not findings(*follow(forms(found)[0], model, X))


def test_the_sampler_is_not_offered_what_it_has():
    def adviser(**sampler):
        fitted = bnb.GaussianNB(sampler=sampler).fit(table(y + 0.5)[["fine"]], y).fitted_
        return bnb.analysis.Adviser(fitted, None, None, False), fitted.blocks[0]

    advice, block = adviser(draws=4000, tune=2000, target_accept=0.99)
    assert advice.longer_run(block, 4000).flags == '--sampler "draws=8000,tune=4000"'
    assert advice.smaller_steps(block).flags == "--sampler target_accept=0.999"
    advice, block = adviser(target_accept=0.999)
    assert advice.smaller_steps(block).python is None


def by_site():
    rng = np.random.default_rng(0)
    site = rng.integers(3, size=600)
    numbers = {name: rng.normal(8 * site + y) for name in "ab"}
    return pd.DataFrame({**numbers, "site": np.array(list("uvw"))[site]})


@pytest.mark.parametrize("calibrate", [False, True])
def test_parents_are_offered_until_they_account_for_every_pair(calibrate):
    X, features = by_site(), dict.fromkeys("ab", bnb.Gaussian())
    model = bnb.NaiveBayes(features, calibrate=calibrate)
    for child, python in ("a", "{'a': 'site'}"), ("b", "model.parents_ | {'b': 'site'}"):
        found = {each.subject: each for each in findings(model, X)}
        assert found[child].check == "fit"  # it has a peak for each site
        remedy = found[f"{child}, site"].remedies[-2]
        assert remedy[1:] == (f"parents={python}", f"--parent {child}=site")
        model, X = follow(remedy.python, model, X)
    assert not findings(model, X)


def test_children_of_one_parent_may_still_depend_on_each_other():
    X = by_site().assign(b=lambda X: X["a"] + np.random.default_rng(1).normal(size=600))
    model = bnb.NaiveBayes(dict.fromkeys("ab", bnb.Gaussian()), parents=dict.fromkeys("ab", "site"))
    assert [each.subject for each in findings(model, X)] == ["a, b"]


def test_a_childs_flaws_are_named_once_and_cured():
    X = by_site().drop(columns="b").assign(a=lambda X: np.exp(X["a"]))
    tight = bnb.Gaussian(bnb.NormalInverseGamma(0, 1e4, 2, 1))
    for check, family in ("fit", bnb.Gaussian()), ("prior", tight):
        model = bnb.NaiveBayes({"a": family}, parents={"a": "site"})
        found = findings(model, X, check=check)
        assert check == "prior" or [each.subject for each in found] == ["a"]
        assert not findings(*follow(forms(found[0])[0], model, X), check=check)


def test_a_preset_gets_its_parents_from_naive_bayes():
    X, model = by_site().drop(columns="b").assign(a=lambda X: X["a"] > 8), bnb.CategoricalNB()
    (found,) = findings(model, X)
    assert forms(found)[1] == "NaiveBayes(model.features_, parents={'site': 'a'})"
    assert not findings(*follow(forms(found)[1], model, X))

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import bayesnb as bnb
from bayesnb.model.fitted import ImpossibleRowWarning
from tests.families.table import every_family, every_method

QUERY = {"outlook": "sunny", "temperature": "cool", "humidity": "high", "windy": True}
TEXTS = [
    "Chinese Beijing Chinese",
    "Chinese Chinese Shanghai",
    "Chinese Macao",
    "Tokyo Japan Chinese",
]
CHINA = ["china", "china", "china", "japan"]


def weather(**params):
    return bnb.NaiveBayes(**params).fit(*bnb.datasets.load("weather"))


def assert_adds_up(model, X, **options):
    explanation = model.explain(X, **options)
    log_proba, chosen = model.predict_log_proba(X), explanation.predictions
    rows = np.arange(len(log_proba))
    target, reference = (
        np.searchsorted(model.classes_, chosen[c]) for c in ("target", "reference")
    )
    expected = log_proba[rows, target] - log_proba[rows, reference]
    table = explanation.table
    np.testing.assert_allclose(np.bincount(table["row"], table["weight"]), expected, atol=1e-9)
    np.testing.assert_allclose(explanation.weights.to_numpy().sum(axis=1), expected, atol=1e-9)
    np.testing.assert_allclose(chosen["log_odds"], expected)
    return explanation


def test_working_is_the_textbook_calculation():
    working = weather(method="mle").explain(QUERY).working()
    assert working.index[:2].tolist() == ["prior", "outlook = sunny"]
    no, yes = [5 / 14, 3 / 5, 1 / 5, 4 / 5, 3 / 5], [9 / 14, 2 / 9, 3 / 9, 3 / 9, 3 / 9]
    evidence = np.prod(no) + np.prod(yes)
    np.testing.assert_allclose(working["no"], [*no, np.prod(no), evidence, np.prod(no) / evidence])
    np.testing.assert_allclose(
        working["yes"], [*yes, np.prod(yes), evidence, np.prod(yes) / evidence]
    )


@every_family
@every_method
@pytest.mark.parametrize("calibrate", [False, True])
def test_weights_add_up_to_the_log_odds(case, method, calibrate):
    X, y = case.data(rows=30, missing=0.1)
    model = bnb.NaiveBayes(case.family, method=method, calibrate=calibrate, random_state=0).fit(
        X, y
    )
    explanation = assert_adds_up(model, X, prob=0.8 if method == "posterior" else None, draws=50)
    assert (explanation.predictions["target"] == model.predict(X)).all()
    product = explanation.working(3, log=True).loc["product"]
    np.testing.assert_allclose(product, model.predict_joint_log_proba(X)[3])


@every_method
@pytest.mark.parametrize("family", [bnb.Bernoulli(), bnb.Poisson(), bnb.Multinomial()], ids=repr)
def test_wide_sparse_rows_weigh_as_their_dense_copies(family, method):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3, (150, 120)).astype(float), np.arange(150) % 3
    X[y == 0, 0], X[1, 5] = 1, np.nan  # a certain word under MLE, and a missing cell
    model = bnb.NaiveBayes(family, method=method, calibrate=0.5).fit(X, y)
    dense, thin = (assert_adds_up(model, rows) for rows in (X[:6], sparse.csr_array(X[:6])))
    assert len(thin.table) < 6 * 60
    stored = np.flatnonzero(X[0]).tolist()
    np.testing.assert_allclose(
        thin.weights.loc[0, stored], dense.weights.loc[0, stored], atol=1e-10
    )


@every_method
@pytest.mark.parametrize("event", ["counts", "presence", "bernoulli"])
def test_words_add_up_beside_other_columns(event, method):
    X = pd.DataFrame({"text": TEXTS, "size": [1.0, 2.0, 4.0, 3.0]})
    model = bnb.NaiveBayes({"text": bnb.Text(event=event)}, method=method).fit(X, CHINA)
    new = pd.DataFrame({"text": ["chinese chinese macao", None, "unknown", ""], "size": 2.5})
    if (event, method) == ("bernoulli", "mle"):  # every text so far had "chinese"
        new = new[:2]
    prob = 0.9 if method == "posterior" else None
    assert_adds_up(model, new, prob=prob, draws=20)
    assert_adds_up(model, new[1:], prob=prob, draws=20)


def test_a_word_weighs_its_count_times_its_log_ratio():
    model = bnb.NaiveBayes(bnb.Text(alpha=1), method="map").fit(TEXTS, CHINA)
    weights = model.explain(["Chinese Chinese Chinese Tokyo Japan"]).evidence()["weight"]
    assert weights["text=chinese"] == pytest.approx(3 * np.log((3 / 7) / (2 / 9)))
    assert weights["text=tokyo"] == pytest.approx(np.log((1 / 14) / (2 / 9)))


def test_columns_that_share_a_hyperprior_still_add_up():
    X, y = np.random.default_rng(0).poisson(3, (30, 3)), np.arange(30) % 2
    prior = {"rate": bnb.Prior("Exponential", lam=bnb.Prior("Gamma", alpha=2, beta=4))}
    sampler = {"draws": 600, "tune": 400, "chains": 2}
    model = bnb.PoissonNB(prior=prior, sampler=sampler, random_state=0).fit(X, y)
    explanation = assert_adds_up(model, X, prob=0.9, draws=50)
    assert explanation.weights.columns[1:4].tolist() == [0, 1, 2]
    assert model.tables()[1].shape == (2, 1)


def test_complement_has_weights_but_no_working():
    X, y = np.random.default_rng(0).poisson(2, (30, 4)), np.arange(30) % 3
    explanation = assert_adds_up(bnb.ComplementNB().fit(X, y), X)
    assert "log-odds" in str(explanation)
    with pytest.raises(ValueError, match="generative"):
        explanation.working()


def test_intervals_match_draws_from_scipy():
    def ends(no, yes, times=1):
        a, b = (stats.beta(*p).rvs(200_000, random_state=i) for i, p in enumerate((no, yes)))
        return pytest.approx(np.quantile(times * np.log(a / b), [0.1, 0.9]), abs=0.08)

    options = {"prob": 0.8, "draws": 40_000, "random_state": 0}
    found = weather(features=bnb.Categorical(alpha=1)).explain(QUERY, **options).evidence()
    assert found.loc["outlook", ["lower", "upper"]].tolist() == ends((4, 4), (3, 9))
    model = bnb.NaiveBayes(bnb.Text(alpha=1)).fit(TEXTS, CHINA)
    found = model.explain(["chinese chinese"], **options).evidence()
    assert found.loc["text=chinese", ["lower", "upper"]].tolist() == ends((6, 8), (2, 7), 2)


def test_zeros_gaps_and_unseen_levels_are_shown():
    row = QUERY | {"outlook": "overcast", "temperature": None, "humidity": "wet"}
    explanation = weather(method="mle").explain(row)
    weights = explanation.evidence()["weight"]
    assert weights[["outlook", "temperature", "humidity"]].tolist() == [np.inf, 0, 0]
    for words in "temperature (missing)", "humidity = wet (unseen)", "+inf", "rules a class out":
        assert words in str(explanation)


def test_an_impossible_row_says_so():
    model = bnb.MultinomialNB(method="mle").fit([[3, 1, 0], [1, 1, 0], [0, 1, 2]], [0, 0, 1])
    with pytest.warns(ImpossibleRowWarning):
        explanation = model.explain([[1, 0, 1]])
    np.testing.assert_allclose(explanation.working().loc["posterior"], [2 / 3, 1 / 3])
    assert "impossible in every class" in str(explanation)


def test_classes_can_be_chosen():
    X, y = bnb.datasets.load("iris")
    model = bnb.GaussianNB().fit(X, y)
    against = assert_adds_up(model, X, reference="setosa").predictions
    assert set(against["reference"]) == {"setosa"} and "setosa" not in set(against["target"])
    assert (assert_adds_up(model, X, target=y).predictions["target"] == y).all()
    with pytest.raises(ValueError, match="reference must be one of"):
        model.explain(X, reference="rose")
    with pytest.raises(ValueError, match="both 'setosa'"):
        model.explain(X, target="setosa", reference="setosa")
    with pytest.raises(IndexError, match="from 0 to 149"):
        model.explain(X).working(150)


def test_a_product_that_underflows_still_prints():
    X = np.tile([[0.0], [1], [2], [3], [5], [7]], 600)
    explanation = bnb.GaussianNB(method="mle").fit(X, [0, 0, 0, 1, 1, 1]).explain(X[:1])
    exponent = (600 * stats.norm(1, np.sqrt(2 / 3)).logpdf(0) + np.log(0.5)) / np.log(10)
    assert f"e{np.floor(exponent):.0f}" in str(explanation)


@every_family
def test_it_outlives_changes_to_x_and_pickles(case):
    X, y = case.data()
    model = bnb.NaiveBayes(case.family).fit(X, y)
    explanation, expected = model.explain(X), model.explain(X).weights
    X[:] = 0
    explanation.working()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(explanation)).weights, expected)


def test_users_text_is_escaped_in_html():
    X, y = {"<i>": ["<b>", "<u>"] * 2}, ["<s>", "<q>"] * 2
    model = bnb.NaiveBayes().fit(X, y)
    for shown in model.explain(X), model.describe(), model.prior_, model.features_, model.tables():
        page = shown._repr_html_()
        assert "&lt;i&gt;" in page
        assert not any(tag in page for tag in ("<i>", "<b>", "<u>", "<s>", "<q>"))
    assert "Fitted to 4 rows" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("method", ["mle", "map", "mean"])
def test_a_point_estimate_has_no_interval(method):
    with pytest.raises(ValueError, match=f'needs a posterior, but method="{method}"'):
        weather(method=method).explain(QUERY, prob=0.9)


@pytest.mark.parametrize("method", ["mle", "posterior"])
def test_a_stack_splits_a_multivariate_gaussian_by_the_chain_rule(method):
    X, y = bnb.datasets.load("iris")
    X, y = X.iloc[50:, 1:], y[50:]
    member = bnb.NaiveBayes(bnb.MultivariateGaussian("flat", "separate"), method=method)
    stack = bnb.StackedNB({"joint": member}).fit(X, y)
    row = X.iloc[20].to_numpy()

    def log_ratio(columns):
        own = (X[y == label].to_numpy()[:, columns] for label in stack.classes_)
        moments = [(x.mean(axis=0), np.cov(x.T, ddof=0)) for x in own]
        if method == "mle":
            fits = (stats.multivariate_normal(*each) for each in moments)
        else:  # 50 rows of 3 columns leave 50 - (3 + 2) - 3 + 1 degrees of freedom
            fits = (stats.multivariate_t(mean, cov * 51 / 43, 43) for mean, cov in moments)
        return np.subtract(*(fit.logpdf(row[columns]) for fit in fits))

    first, last, whole = log_ratio([0]), log_ratio([2]), log_ratio([0, 1, 2])
    forwards = np.diff([0, first, log_ratio([0, 1]), whole])
    backwards = -np.diff([whole, log_ratio([1, 2]), last, 0])
    explanation = stack.explain(X.iloc[[20]], target=stack.classes_[0])
    exponent = stack.fitted_.exponent * stack.fitted_.members[0].blocks[0].exponents[0]
    weights = explanation.weights.iloc[0]
    np.testing.assert_allclose(weights[X.columns], exponent * (forwards + backwards) / 2)
    assert weights.sum() == pytest.approx(explanation.predictions["log_odds"].item())


def test_a_column_with_an_equals_sign_is_no_word():
    X = pd.DataFrame({"age>=65": [0, 1, 0, 1], "note": ["a b", "b b", "a c", "b c"]})
    model = bnb.NaiveBayes({"note": bnb.Text()}).fit(X, [0, 1, 0, 1])
    assert str(model.explain(X[:1])).count("age>=65 = 0") == 2
    assert str(model.explain(X[1:2])).count("note=b ×2") == 2


def test_the_spaces_of_character_runs_show():
    X = pd.DataFrame({"t": ["ab c", "c ab"]})
    model = bnb.NaiveBayes(bnb.Text(unit="char", ngrams=(2, 2))).fit(X, [0, 1])
    assert {"t=ab", 't="b "', 't=" c"'} <= set(model.explain(X).working().index)
    assert '"b "' in str(model.tables())


@pytest.mark.parametrize("covariance", ["shared", "separate"])
@pytest.mark.parametrize("method", ["mle", "posterior"])
def test_a_stack_splits_a_joint_density_by_the_chain_rule(method, covariance):
    X, y = bnb.datasets.load("iris")
    member = bnb.NaiveBayes(bnb.MultivariateGaussian(covariance=covariance), method=method)
    stack, X = bnb.StackedNB({"only": member}).fit(X[50:], y[50:]), X[68:72].copy()
    X.iloc[1, 2] = X.iloc[2, :] = np.nan

    def log_odds(kept):  # with the other columns missing, which marginalises them
        masked = X.assign(**dict.fromkeys(X.columns.drop(kept), np.nan))
        return stack.models_[0].predict_joint_log_proba(masked) @ [1, -1]

    weights = stack.explain(X, target="versicolor").weights / (stack.exponent_ + stack.powers_[0])
    for j, name in enumerate(names := X.columns):
        forwards = log_odds(names[: j + 1]) - log_odds(names[:j])
        backwards = log_odds(names[j:]) - log_odds(names[j + 1 :])
        np.testing.assert_allclose(weights[name], (forwards + backwards) / 2, atol=1e-9)

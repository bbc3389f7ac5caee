"""`StackedNB`: its weights, its predictions, and all that it shares with a single model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import bayesnb as bnb
from bayesnb.uncertainty.exponents import Exponents, Problem


def correlated(n, seed=0):
    """The classes differ only across the direction in which two columns vary together."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n)
    X = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], n) + np.outer(y, [0.3, -0.3])
    return X, y


def mixed(n, seed=0):
    """Levels that matter only as a pair, correlated numbers, a skewed one, and gaps."""
    rng = np.random.default_rng(1000 + seed)
    numbers, y = correlated(n, seed)
    a = rng.integers(0, 2, n)
    b = np.where(rng.random(n) < 0.85, a ^ y, 1 - (a ^ y))
    X = pd.DataFrame(numbers, columns=["height", "weight"])
    X["site"], X["arm"] = np.array(["north", "south"])[a], np.array(["drug", "placebo"])[b]
    X["cost"] = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(y / 2, 1.5))
    return X, np.array(["ill", "well"])[y]


@pytest.fixture(scope="module")
def stack():
    return bnb.StackedNB(random_state=0).fit(*mixed(600))


def test_the_prediction_is_a_product_of_powers_of_the_weighted_mean_and_the_members(stack):
    X, _ = mixed(50, seed=1)
    each = np.stack([model.predict_proba(X) for model in stack.models_], axis=2)
    product = (each @ stack.weights_) ** stack.exponent_ * (each**stack.powers_).prod(axis=2)
    expected = product / product.sum(axis=1, keepdims=True)
    assert stack.powers_.any()
    np.testing.assert_allclose(stack.predict_proba(X), expected, rtol=1e-10)
    np.testing.assert_allclose(stack.predict_log_proba(X), np.log(expected), atol=1e-10)
    assert (stack.predict(X) == stack.classes_[expected.argmax(axis=1)]).all()
    assert stack.weights_.sum() == pytest.approx(1)


def test_the_weights_maximise_the_leave_one_out_score_under_their_prior():
    X, y = correlated(120)
    models = [bnb.GaussianNB(), bnb.NaiveBayes(bnb.MultivariateGaussian(covariance="shared"))]
    first, second = (clone(m).fit(X, y).loo_predict_proba(X, y)[np.arange(120), y] for m in models)

    def loss(w):
        return -np.log(w * first + (1 - w) * second).sum() - stats.beta(3, 3).logpdf(w)

    best = optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-10}).x
    np.testing.assert_allclose(
        bnb.StackedNB(models).fit(X, y).weights_, [best, 1 - best], atol=1e-6
    )
    assert not hasattr(models[0], "fitted_")


def test_one_newton_step_comes_near_to_learning_the_exponents_without_the_row():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 150)
    terms = rng.normal(size=(150, 2, 4)) + 0.7 * np.eye(2)[y][..., None]

    def learn(rows):
        problem = Problem.build(terms[rows], np.zeros((len(rows), 2)), y[rows], np.ones(len(rows)))
        return Exponents.separate(problem)

    rows = np.arange(150)
    own = lambda logs: logs[rows, y].sum()  # noqa: E731
    refitted = np.array([terms[i] @ learn(np.delete(rows, i)).values for i in rows])
    exact = own(special.log_softmax(refitted, axis=1))
    flattered = own(special.log_softmax(terms @ learn(rows).values, axis=1))
    assert abs(own(learn(rows).held_out(np.ones(150))) - exact) < 0.3 * (flattered - exact)


def test_it_comes_near_the_bayes_classifier_where_naive_fails():
    X, y = correlated(20_000, seed=1)
    normal = stats.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]])
    truth = log_loss(y, special.expit(normal.logpdf(X - [0.3, -0.3]) - normal.logpdf(X)))
    stacked = bnb.StackedNB().fit(*correlated(1000))
    assert log_loss(y, stacked.predict_proba(X)) < truth + 0.02
    assert log_loss(y, bnb.NaiveBayes().fit(*correlated(1000)).predict_proba(X)) > truth + 0.2
    assert "correlated" in str(stacked).split("The data support")[1]


def test_it_learns_an_interaction_that_logistic_regression_cannot(stack):
    (X, y), (new, labels) = mixed(600), mixed(5000, seed=1)
    coded = [pd.get_dummies(each).fillna(0) for each in (X, new)]
    linear = LogisticRegression(max_iter=1000).fit(coded[0], y).predict_proba(coded[1])
    assert log_loss(labels, stack.predict_proba(new)) < 0.85 * log_loss(labels, linear)
    parents = stack.models_[stack.names_.index("parents")].parents_
    assert {"site", "arm"} in [{child, parent} for child, parent in parents.items()]


def test_independent_columns_are_said_to_be_so():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    model = bnb.StackedNB().fit(rng.normal(y[:, None] / 2, 1, (1000, 6)), y)
    assert "Once calibrated, the naive model will do" in str(model)
    assert str(bnb.StackedNB()) == repr(model) == "StackedNB()"


@pytest.mark.parametrize("shape", [(60, 40), (400, 20), (200, 1000)])
def test_noise_gives_about_the_base_rate(shape):
    rng = np.random.default_rng(0)
    model = bnb.StackedNB().fit(rng.normal(size=shape), np.arange(shape[0]) % 2)
    proba = model.predict_proba(rng.normal(size=(4000, shape[1])))
    assert log_loss(np.arange(4000) % 2, proba) < np.log(2) + 0.05


@pytest.mark.parametrize("cut", [np.exp, lambda X: np.digitize(X, [-0.5, 0.5]).astype(str)])
def test_the_priors_of_many_columns_do_not_make_noise_look_telling(cut):
    X, y = cut(np.random.default_rng(0).normal(size=(560, 1500))), np.arange(560) % 2
    for model in bnb.StackedNB(), bnb.NaiveBayes(calibrate=True):
        proba = model.fit(X[:60], y[:60]).predict_proba(X[60:])
        assert log_loss(y[60:], proba) < np.log(2) + 0.2


def test_the_weights_of_evidence_add_up_to_the_log_odds(stack):
    X, _ = mixed(40, seed=2)
    explanation = stack.explain(X, target="ill")
    expected = np.subtract(*stack.predict_log_proba(X).T)
    np.testing.assert_allclose(explanation.weights.sum(axis=1), expected, atol=1e-9)
    np.testing.assert_allclose(explanation.table.groupby("row").weight.sum(), expected, atol=1e-9)
    np.testing.assert_allclose(explanation.shares.sum(axis=1), 1)
    np.testing.assert_allclose(explanation.working(3).loc["posterior"], stack.predict_proba(X)[3])
    assert set(X) <= set(explanation.weights)


def test_texts_and_three_classes_add_up_too():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    words = np.array(["좋다", "별로", "그냥", "film", "plot", "actor"])
    texts = [" ".join(rng.choice([*words, *[words[k]] * 3], 6)) for k in y]
    X = pd.DataFrame({"review": texts, "stars": rng.normal(y)})
    model = bnb.StackedNB().fit(X, y)
    assert "word pairs" in model.names_
    explanation = model.explain(X[:20])
    np.testing.assert_allclose(explanation.weights.sum(axis=1), explanation.predictions.log_odds)


def test_sets_cover_and_intervals_hold_the_probability(stack):
    X, y = mixed(3000, seed=3)
    own = np.arange(3000), np.searchsorted(stack.classes_, y)
    for by_class in False, True:
        assert 0.93 < stack.predict_set(X, 0.95, by_class=by_class)[own].mean() < 0.975
    found = stack.predict_uncertainty(X[:100])
    assert ((found.lower <= found.probability) & (found.probability <= found.upper)).all()
    np.testing.assert_allclose(
        found.probability, stack.predict_proba(X[:100]).max(axis=1), atol=0.05
    )
    unsure = stack.predict_proba(X).max(axis=1) < 0.8
    assert ((stack.decide(X, abstain=0.2) == "abstain") == unsure).all()


def test_another_class_prior_moves_everything_by_bayes_rule(stack, tmp_path):
    X, y = mixed(50, seed=1)
    moved = stack.with_params(class_prior={"ill": 0.9, "well": 0.1})
    shares = (stack.class_count_ + 1) / 602
    expected = special.softmax(stack.predict_log_proba(X) + np.log([0.9, 0.1] / shares), axis=1)
    moved.save(tmp_path / "stack.bnb")
    for model in moved, bnb.load(tmp_path / "stack.bnb"):
        np.testing.assert_allclose(model.predict_proba(X), expected)
    explanation = moved.explain(X, target="ill")
    np.testing.assert_allclose(explanation.weights.sum(axis=1), special.logit(expected[:, 0]))
    np.testing.assert_allclose(explanation.working(3).loc["posterior"], expected[3])
    lower, upper = moved.predict_interval(X)[:, 0].T
    assert ((lower <= expected[:, 0]) & (expected[:, 0] <= upper)).mean() > 0.9
    back = moved.with_params(class_prior=None)
    np.testing.assert_allclose(back.predict_proba(X), stack.predict_proba(X))
    np.testing.assert_allclose(moved.partial_fit(X, y).class_prior_, [0.9, 0.1])
    assert stack.class_prior is None
    with pytest.raises(ValueError, match="sum to 1"):
        stack.with_params(class_prior=[0.5, 0.6])


def test_leave_one_out_is_the_stack_of_refitted_members():
    X, y = correlated(60)
    joint = bnb.MultivariateGaussian(bnb.NormalInverseWishart(0, 1, 4, 1))
    models = [
        bnb.NaiveBayes(bnb.Gaussian(bnb.NormalInverseGamma(0, 1, 2, 1))),
        bnb.NaiveBayes(joint),
    ]
    stack = bnb.StackedNB(models).fit(X, y)
    each = [clone(model).fit(X[1:], y[1:]).predict_proba(X[:1])[0] for model in models]
    scores = stack.exponent_ * np.log(stack.weights_ @ each) + stack.powers_ @ np.log(each)
    expected = special.softmax(scores)
    np.testing.assert_allclose(stack.loo_predict_proba(X, y)[0], expected)
    with pytest.raises(ValueError, match="fitted on"):
        stack.loo_predict_proba(X[:30], y[:30])


def test_leave_one_out_foretells_the_loss_on_new_rows(stack):
    (X, y), (new, labels) = mixed(600), mixed(5000, seed=1)
    expected = log_loss(labels, stack.predict_proba(new))
    assert log_loss(y, stack.loo_predict_proba(X, y)) == pytest.approx(expected, abs=0.06)


def test_later_rows_reach_every_member_and_change_no_weight(stack):
    (X, y), (more, labels) = mixed(600), mixed(400, seed=4)
    streamed = pickle.loads(pickle.dumps(stack)).partial_fit(more[:150], labels[:150])
    streamed.partial_fit(more[150:], labels[150:])
    merged = stack.merge(bnb.StackedNB(stack.models_).fit(more, labels))
    np.testing.assert_allclose(streamed.predict_proba(X), merged.predict_proba(X), atol=1e-9)
    np.testing.assert_array_equal(streamed.weights_, stack.weights_)
    for before, after in zip(stack.models_, streamed.models_, strict=True):
        whole = clone(before).fit(pd.concat([X, more]), np.concatenate([y, labels]))
        assert after.log_evidence() == pytest.approx(whole.log_evidence())
        assert after.exponents_ == before.exponents_
    assert stack.class_count_.sum() == 600


def test_a_new_class_and_a_new_level_may_come_later(stack):
    X, _ = mixed(100, seed=5)
    X["site"], X["height"] = "east", X.height + 2
    model = pickle.loads(pickle.dumps(stack)).partial_fit(X, ["absent"] * 100)
    assert model.classes_.tolist() == ["absent", "ill", "well"]
    assert (model.predict(X) == "absent").mean() > 0.9
    assert model.predict_set(X, by_class=True)[:, 0].all()  # no score tells how to leave it out


def test_stacks_that_chose_their_own_members_refuse_to_merge(stack):
    with pytest.raises(ValueError, match=r"StackedNB\(first.models_\)"):
        stack.merge(bnb.StackedNB().fit(*mixed(300, seed=6)))


def test_the_members_given_back_reproduce_the_stack(stack):
    X, y = mixed(600)
    again = bnb.StackedNB(stack.models_).fit(X, y)
    np.testing.assert_allclose(again.predict_proba(X), stack.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("declared", [False, True])
def test_it_is_saved_whole(declared, tmp_path):
    X, y = mixed(300)
    models = {"plain": bnb.NaiveBayes(), "tree": bnb.NaiveBayes(parents={"arm": "site"})}
    model = bnb.StackedNB(models if declared else None, random_state=1).fit(X, y)
    model.save(tmp_path / "stack.bnb")
    loaded = bnb.load(tmp_path / "stack.bnb")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict_set(X), model.predict_set(X))
    assert str(loaded) == str(model)
    np.testing.assert_allclose(clone(loaded).fit(X, y).weights_, model.weights_, atol=1e-8)


def test_it_keeps_no_rows():
    sizes = [len(pickle.dumps(bnb.StackedNB().fit(*correlated(n)))) for n in (30_000, 120_000)]
    assert sizes[1] < 1.05 * sizes[0]


def test_oversampled_rows_do_not_make_it_overconfident():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 10)), np.arange(80) % 2
    model = bnb.StackedNB().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert log_loss(np.arange(2000) % 2, model.predict_proba(rng.normal(size=(2000, 10)))) < 0.75


def test_5000_columns_fit_and_say_what_they_could_afford():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 5000))
    X[:, -20:] += 2 * y[:, None]
    model = bnb.StackedNB().fit(X[:200], y[:200])
    assert "joins 256 of 5,000 columns" in " ".join(str(model).split())
    assert model.score(X[200:], y[200:]) > 0.9


def test_1000_classes_fit_and_say_what_they_could_afford():
    rng, y = np.random.default_rng(0), np.arange(3200) % 1000
    X = rng.normal(rng.normal(0, 3, (1000, 20))[y])
    model = bnb.StackedNB(features=bnb.Gaussian()).fit(X[:3000], y[:3000])
    assert "joins 16 of 20 columns" in " ".join(str(model).split())
    assert model.score(X[3000:], y[3000:]) > 0.95


@pytest.mark.parametrize(
    "model",
    [
        bnb.StackedNB(),
        bnb.NaiveBayes(bnb.MultivariateGaussian(), calibrate=True),
        bnb.NaiveBayes(parents="learn", calibrate=True),
    ],
    ids=["stack", "joint", "parents"],
)
@pytest.mark.parametrize("flaw", ["more columns than rows", "copies", "gaps"])
def test_awkward_tables_still_beat_the_base_rate(model, flaw):
    rng, y = np.random.default_rng(0), np.arange(1060) % 2
    X = rng.normal(y[:, None] * 0.6, 1, (1060, 100 if flaw == "more columns than rows" else 10))
    X = X[:, [0] * 20 + list(range(10))] if flaw == "copies" else X
    X[rng.random(X.shape) < 0.3 * (flaw == "gaps")] = np.nan
    proba = clone(model).fit(X[:60], y[:60]).predict_proba(X[60:])
    assert log_loss(y[60:], proba) < np.log(2) - 0.03


@pytest.mark.parametrize(
    "X",
    [
        np.arange(12.0)[:, None] ** 2,
        np.ones((12, 3)),
        sparse.csr_array(np.arange(36).reshape(12, 3) % 4),
        ["good film", "bad film", "good plot"] * 4,
        pd.DataFrame({"day": pd.date_range("2020-01-01", periods=12), "x": np.arange(12) % 5 / 3}),
    ],
    ids=["one column", "constant", "sparse", "texts", "dates"],
)
@pytest.mark.parametrize("n_classes", [1, 2, 12])
def test_small_and_odd_tables(X, n_classes):
    proba = bnb.StackedNB().fit(X, np.arange(12) % n_classes).predict_proba(X)
    assert proba.shape == (12, n_classes)
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_a_search_reaches_its_features():
    X, y = mixed(200)
    model = bnb.StackedNB(features={"site": bnb.Categorical()})
    search = GridSearchCV(model, {"features__site__alpha": [0.5, 2]}, cv=2).fit(X, y)
    alpha = search.best_params_["features__site__alpha"]
    assert search.best_estimator_.features_["site"] == bnb.Categorical(alpha=alpha)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": []}, ValueError, "one or more models"),
        ({"models": bnb.GaussianNB()}, ValueError, "list of one or more"),
        ({"models": [LogisticRegression()]}, TypeError, "StackingClassifier"),
        ({"models": [bnb.GaussianNB()], "features": bnb.Gaussian()}, ValueError, "both"),
        ({"n_threads": 0}, ValueError, "n_threads"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        bnb.StackedNB(**options).fit(*correlated(30))


def test_members_that_know_different_things_multiply_their_evidence():
    rng, y = np.random.default_rng(0), np.arange(20_000) % 2
    X = rng.normal(y[:, None], size=(len(y), 2))
    stack = bnb.StackedNB([bnb.NaiveBayes({j: "drop"}) for j in (0, 1)]).fit(X, y)
    by_bayes_rule = special.expit(X.sum(axis=1) - 1)
    assert np.abs(stack.predict_proba(X)[:, 1] - by_bayes_rule).mean() < 0.02
    assert (stack.powers_ > 0.1).all()

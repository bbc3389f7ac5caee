"""Huge values in a query, against the textbook formulas in 100-digit arithmetic."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesnb as bnb
from bayesnb.families.complement import Complement
from tests.families.table import every_method

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.OutOfRangeWarning")

mp = mpmath.mp.clone()
mp.dps = 100

PRIOR = [0.25, 0.75]

# The middle word has a third of each class's counts, with any pseudo-count for all three words.
COUNTS = [[1, 3, 5], [8, 6, 4]]


def softmax(scores, prior=PRIOR, power=1):
    joint = [power * score + mp.log(p) for score, p in zip(scores, prior, strict=True)]
    odds = [mp.exp(max(score - max(joint), -1000)) for score in joint]
    return [float(each / sum(odds)) for each in odds]


def rising(a, x):
    return mp.loggamma(mp.mpf(a) + x) - mp.loggamma(a)


def pseudo_count(method):
    """What the estimate adds to a count under a prior of concentration 2."""
    return {"mle": 0, "map": 1}.get(method, 2)


def words_score(counts, x, method):
    mass = [mp.mpf(count) + pseudo_count(method) for count in counts]
    if method == "posterior":
        return sum(map(rising, mass, x, strict=True)) - rising(sum(mass), sum(map(mp.mpf, x)))
    return sum(n * mp.log(each / sum(mass)) for each, n in zip(mass, x, strict=True))


def events_score(total, rows, x, method):
    """Under a Gamma(2, 1) prior."""
    alpha, beta = mp.mpf(total) + pseudo_count(method), mp.mpf(rows + (method != "mle"))
    if method == "posterior":
        score = rising(alpha, x) + alpha * mp.log(beta / (beta + 1)) - x * mp.log(beta + 1)
    else:
        score = x * mp.log(alpha / beta) - alpha / beta
    return score - mp.loggamma(mp.mpf(x) + 1)


def fit(family, method, X, y, **options):
    return bnb.NaiveBayes(family, method=method, **{"class_prior": PRIOR} | options).fit(X, y)


def assert_answers(model, X, expected):
    assert_allclose(model.predict_proba(X), expected, atol=1e-7)
    assert_allclose(np.exp(model.predict_log_proba(X)), expected, atol=1e-7)
    assert model.predict(X).tolist() == np.argmax(expected, axis=1).tolist()


@every_method
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("power", [1, 0.5])
@pytest.mark.parametrize("complement", [False, True])
def test_huge_counts_of_words(method, wrap, power, complement):
    queries = [[1, 2, 0], [0, 1e15, 0], [2, 1e15, 1], [0.5, 1e12 + 0.25, 0], [1e15, 0, 0], [0] * 3]
    family = (Complement if complement else bnb.Multinomial)(bnb.Dirichlet(2))
    model = fit(family, method, wrap(COUNTS), [0, 1], calibrate=power if power < 1 else False)
    counts, power = (COUNTS[::-1], -power) if complement else (COUNTS, power)
    scores = [[power * words_score(each, x, method) for each in counts] for x in queries]
    assert_answers(model, wrap(queries), list(map(softmax, scores)))
    joint = np.array(scores, float) + np.log(PRIOR)
    assert_allclose(model.predict_joint_log_proba(wrap(queries)), joint, rtol=1e-9)


def test_several_huge_counts_under_the_posterior():
    counts, x = [[1, 3, 5], [3, 1, 5]], [1e15, 2e15, 7]
    model = fit(bnb.Multinomial(bnb.Dirichlet(2)), "posterior", counts, [0, 1])
    assert_answers(model, [x], [softmax([words_score(each, x, "posterior") for each in counts])])


def test_a_class_that_a_word_rules_out_stays_out():
    model = fit(
        bnb.Multinomial(),
        "mle",
        [[0, 1, 2], [1, 1, 1], [4, 2, 0]],
        [0, 1, 2],
        class_prior=[0.5, 0.25, 0.25],
    )
    assert_answers(model, [[1, 1e15, 0]], [[0, 1 / 3, 2 / 3]])


@every_method
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("totals", "queries"),
    [
        ([[4, 2], [4, 7]], [[1e15, 3], [1e15, np.nan], [1, 1e15], [2, 3], [1e9 + 0.5, 0]]),
        ([[1e14, 2], [1e14 + 1e7, 7]], [[1e14 + 3e6, 3], [np.nan, 3], [0, 0]]),
    ],
)
def test_huge_counts_of_events(method, wrap, totals, queries):
    model = fit(bnb.Poisson(bnb.Gamma(2, 1)), method, wrap(totals), [0, 1])
    scores = [
        [
            sum(events_score(t, 1, n, method) for t, n in zip(each, x, strict=True) if n == n)
            for each in totals
        ]
        for x in queries
    ]
    assert_answers(model, wrap(queries), list(map(softmax, scores)))
    joint = np.array(scores, float) + np.log(PRIOR)
    assert_allclose(model.predict_joint_log_proba(wrap(queries)), joint, rtol=1e-7)


@pytest.mark.parametrize("method", ["mle", "map", "mean"])
@pytest.mark.parametrize("far", [1e9, 1e17, 1e30, 1e150])
def test_far_out_the_nearest_of_equally_wide_gaussians_wins(method, far):
    X, y = [[-9], [-7], [-1], [1], [7], [9]], [0, 0, 1, 1, 2, 2]
    family = bnb.Gaussian("flat")
    if method == "mean":  # the middle class would be narrower
        X, y, family = X[:2] + X[4:], [0, 0, 1, 1], bnb.Gaussian()
    model = bnb.NaiveBayes(family, method=method).fit(X, y)
    assert_answers(model, [[far], [-far]], np.eye(max(y) + 1)[[-1, 0]])


@every_method
@pytest.mark.parametrize(
    ("family", "far"), [(bnb.Gaussian(), 1e17), (bnb.Exponential(), 1e40), (bnb.LogNormal(), 1e300)]
)
def test_a_huge_value_that_both_classes_find_equally_odd_leaves_the_rest_to_decide(
    method, family, far
):
    X = pd.DataFrame({"same": [1, 1.001, 1, 1.001], "shade": list("aaab")})
    features = {"same": family, "shade": bnb.Categorical(bnb.Dirichlet(2))}
    model = fit(features, method, X, [0, 0, 1, 1])
    added = pseudo_count(method)
    expected = softmax([mp.log(2 + added), mp.log(1 + added)])
    assert_answers(model, pd.DataFrame({"same": [far], "shade": ["a"]}), [expected])


def test_far_out_student_t_with_the_heavier_tail_wins():
    model = bnb.GaussianNB().fit([[0], [1], [2], [8], [9]], [0, 0, 0, 1, 1])
    assert_answers(model, [[1e17], [-1e100]], [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("family", "X", "query"),
    [
        # The two columns pull equally hard in opposite directions.
        (bnb.Multinomial(), [[1, 2], [1, 2], [2, 1], [2, 1]], [1e15, 1e15 + 1]),
        (bnb.Poisson(), [[1, 2], [1, 2], [2, 1], [2, 1]], [1e15, 1e15 + 1]),
        # The variances differ only by rounding. The large unit of "a" is not to blame.
        (bnb.Gaussian(), [[0, 0.1], [1e20, 0.2], [0, 1.1], [1e20, 1.2]], [1e20, 1e17]),
        # The share of "b" is 1 but for a few digits.
        (bnb.Multinomial(), [[1, 1e15], [1, 1e15], [2, 1e15], [2, 1e15]], [0, 1e15]),
        (bnb.Gaussian(), [[0, 0], [1, 1], [0, 8], [1, 9]], [0, 1e200]),
    ],
)
def test_what_rounding_would_decide_is_refused_by_column_and_row(family, X, query):
    model = fit(family, "mle", pd.DataFrame(X, columns=["a", "b"]), [0, 0, 1, 1])
    rows = pd.DataFrame([X[0][:1] * 2, query], columns=["a", "b"])
    for ask in model.predict, model.predict_proba:
        with pytest.raises(ValueError, match=r"Column 'b' holds .* in row 1"):
            ask(rows)


@pytest.mark.parametrize("part", ["evidence", "working"])
def test_an_explanation_that_rounding_would_decide_is_refused(part):
    model = bnb.GaussianNB(method="mle").fit({"size": [0, 2, 1, 3]}, [0, 0, 1, 1])
    explanation = model.explain({"size": 1e17})
    assert explanation.predictions["target"].tolist() == [1]  # the nearer of two equal curves
    with pytest.raises(ValueError, match="'size' is so far out"):
        getattr(explanation, part)(0)

"""Answers from textbooks, R and derivations."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn import naive_bayes
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, cross_val_score

import bayesnb as bnb
from tests import textbook
from tests.textbook import share

ADD_ONE = {"alpha": 1, "method": "map"}
EMPIRICAL = {"class_prior": "empirical"}
NIG = bnb.NormalInverseGamma

G, y = np.array([[0.0], [1], [2], [3], [5], [7]]), [0, 0, 0, 1, 1, 1]
M, ym = np.array([[3, 1, 0], [1, 1, 0], [0, 1, 2]]), [0, 0, 1]
B = np.array([[1, 0], [1, 1], [1, 0], [0, 1], [0, 1], [1, 1]])
C, yc = [["a"], ["a"], ["b"], ["b"], ["c"]], [0, 0, 0, 1, 1]


def log_odds(x):
    """Of class 1 in G by maximum likelihood: the means are 1 and 5, the variances 2/3 and 8/3."""
    return stats.norm.logpdf(x, 5, np.sqrt(8 / 3)) - stats.norm.logpdf(x, 1, np.sqrt(2 / 3))


G_ANSWER = special.expit(log_odds(2.5))


def p1(model, X, labels, query, **options):
    return model.fit(X, labels, **options).predict_proba(query)[0, 1]


def near(expected, tolerance=1e-8):
    return pytest.approx(expected, abs=tolerance)


def mle():
    return bnb.GaussianNB(method="mle")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (bnb.MultinomialNB(method="mle"), 0),
        (bnb.MultinomialNB(**ADD_ONE), textbook.CHINA_ADD_ONE),
        (bnb.BernoulliNB(**ADD_ONE), textbook.CHINA_BERNOULLI),
        (bnb.MultinomialNB(prior=bnb.Dirichlet(1), **EMPIRICAL), textbook.china_predictive(3 / 4)),
        (bnb.MultinomialNB(prior=bnb.Dirichlet(1)), textbook.china_predictive(4 / 6)),
    ],
)
def test_china(model, expected):
    X = [[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]]
    assert p1(model, X, [1, 1, 1, 0], [[3, 0, 0, 0, 1, 1]]) == near(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"method": "mle"}, textbook.WEATHER_MLE),
        (ADD_ONE, textbook.WEATHER_ADD_ONE),
        ({"alpha": 1}, textbook.WEATHER_POSTERIOR),
    ],
)
def test_weather(options, expected):
    model = bnb.CategoricalNB(**options).fit(*bnb.datasets.load("weather"))
    assert model.predict_proba([["sunny", "cool", "high", True]])[0, 0] == near(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"method": "mle"}, [0.005684936620, 0.9666719779, 0.8121429777]),
        (ADD_ONE, [0.005970803449, 0.9481675107, 0.7370953679]),
    ],
)
def test_house_votes_match_r(data_file, options, expected):
    """The figures are from naiveBayes in R's e1071 1.7, without and with add-one smoothing."""
    X = pd.read_csv(data_file("tabular/house-votes-84.csv"))
    labels = X.pop("class")
    model = bnb.CategoricalNB(**options).fit(X, labels)
    assert model.predict_proba(X)[[2, 4, 5], 0] == near(expected, 1e-9)


def test_iris():
    X, labels = load_iris(return_X_y=True)
    predicted = mle().fit(X, labels).predict(X)
    assert (predicted == naive_bayes.GaussianNB().fit(X, labels).predict(X)).all()
    assert (predicted != labels).sum() == 6


def test_engineered_titanic(data_file):
    X = pd.read_csv(data_file("titanic_engineered.csv"))
    labels, folds = X.pop("Survived"), KFold(10, shuffle=True, random_state=0)
    # The figure in Minsuk Heo's Titanic notebook.
    assert round(cross_val_score(mle(), X, labels, cv=folds).mean() * 100, 2) == 78.78


def test_mnist(data_file):
    mnist = np.load(data_file("large/mnist.npz"))
    train, test = (
        (mnist[f"x_{part}"].reshape(-1, 28 * 28), mnist[f"y_{part}"]) for part in ("train", "test")
    )
    model = bnb.BernoulliNB(binarize=127, **ADD_ONE).fit(*train)
    assert model.score(*test) == near(0.8427)  # scikit-learn's BernoulliNB(binarize=127)


def test_add_one_smoothing_of_no_successes():
    model = bnb.BernoulliNB(**ADD_ONE).fit(np.zeros((1000, 1)), np.zeros(1000))
    assert np.exp(model.feature_log_prob_[0, 0]) == near((0 + 1) / (1000 + 2), 1e-15)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_units(scale):
    X = np.c_[G, scale * np.array([-1, 0, 1, -1, 0, 1])]
    # The second column is the same in both classes, so it cancels.
    assert p1(mle(), X, y, [[0, 0]]) == near(special.expit(log_odds(0)))
    unscaled = p1(bnb.GaussianNB(), X / [1, scale], y, [[0, 0]])
    assert p1(bnb.GaussianNB(), X, y, [[0, 0]]) == near(unscaled, 1e-12)


def test_origin():
    assert p1(mle(), G + 1e12, y, [[2.5 + 1e12]]) == near(G_ANSWER)


@pytest.mark.parametrize("method", ["mle", "posterior"])
@pytest.mark.parametrize(
    ("X", "query"), [(G * 1e200, 1), (G * 1e-200, 1), (G, 1e200), (G, np.inf), (G - np.inf, 1)]
)
@pytest.mark.filterwarnings("ignore::bayesnb.OutOfRangeWarning")
def test_extremes_name_the_column(method, X, query):
    with pytest.raises(ValueError, match="Column 0"):
        bnb.GaussianNB(method=method).fit(X, y).predict([[query]])


@pytest.mark.filterwarnings("ignore::bayesnb.OutOfRangeWarning")
def test_a_far_query_is_still_scored():
    # The class with the heavier tail wins, and many such columns do not overflow their product.
    model = bnb.GaussianNB(prior=NIG(3, 1, 1, 1)).fit(np.tile(G[1:], 40), y[1:])
    assert model.predict_proba(np.full((1, 40), 1e60))[0, 0] == near(1)


def test_constant_column():
    assert p1(mle(), np.c_[G, np.full(6, 7)], y, [[5, 1e6]]) == near(special.expit(log_odds(5)))


@pytest.mark.parametrize(
    ("x", "labels", "prior", "query"),
    [
        ([1, 1, 1, 0, 1, 2], y, NIG(1, 1, 1, 1), 1),
        ([0, 1, 2, 5], [0, 0, 0, 1], NIG(2, 1, 1, 1), 5),
        ([0, 1, 2, 5], [0, 0, 0, 1], NIG(2, 1, 1, 1), 6),
        (G, y, NIG(3, 1, 1, 1), 2.5),
    ],
)
def test_student_t(x, labels, prior, query):
    def joint(label):
        own = np.ravel(x)[np.equal(labels, label)]
        n, gap = len(own), own.mean() - prior.mu
        kappa, alpha = prior.kappa + n, prior.alpha + n / 2
        beta = prior.beta + n / 2 * (own.var() + prior.kappa / kappa * gap**2)
        scale = np.sqrt(beta / alpha * (1 + 1 / kappa))
        return n * stats.t.pdf(query, 2 * alpha, prior.mu + n / kappa * gap, scale)

    expected = share(joint(1), joint(0))
    model = bnb.GaussianNB(prior=prior, **EMPIRICAL)
    assert p1(model, np.reshape(x, (-1, 1)), labels, [[query]]) == near(expected)


def test_poisson():
    # The classes' three rows add up to 15 and 3. A Gamma prior gives a negative binomial.
    point = share(*stats.poisson.pmf(2, [15 / 3, 3 / 3]))
    predictive = share(*stats.nbinom.pmf(2, [1 + 15, 1 + 3], (1 + 3) / (1 + 3 + 1)))
    assert p1(bnb.PoissonNB(method="mle"), G, y, [[2]]) == near(point)
    assert p1(bnb.PoissonNB(prior=bnb.Gamma(1, 1)), G, y, [[2]]) == near(predictive)


def test_repeated_words():
    exact = bnb.MultinomialNB(prior=bnb.Dirichlet(1), **EMPIRICAL)
    urn = share(1 / 3 * 3 / 6 * 4 / 7 * 5 / 8, 2 / 3 * 1 / 9 * 2 / 10 * 3 / 11)
    assert p1(exact, M, ym, [[0, 0, 3]]) == near(urn)
    add_one = share(1 / 3 * (3 / 6) ** 3, 2 / 3 * (1 / 9) ** 3)
    assert p1(bnb.MultinomialNB(**ADD_ONE), M, ym, [[0, 0, 3]]) == near(add_one)


def test_underflow():
    model = mle().fit(np.tile(G, 1000), y)
    expected = special.log_expit(1000 * log_odds(2.5))
    assert model.predict_log_proba(np.full((1, 1000), 2.5))[0, 1] == near(expected, 1e-7)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_no_smoothing(form):
    model = bnb.MultinomialNB(method="mle").fit(form(M), ym)
    query = form([[0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 0, 1]])
    with pytest.warns(UserWarning, match="2 row.* impossible") as caught:
        assert model.predict_proba(query)[:, 1] == near([1 / 3, 1, 1 / 3, 1 / 3])
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="impossible"):
        assert model.predict(query).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("levels", ["abc", "zyx", (0, 1, 10**9), (2, 1, 0), (-1, 0.5, 2**60)])
def test_levels_are_matched_by_value(levels):
    a, b, c = levels
    expected = share(2 / 5 * 1 / 5, 3 / 5 * 3 / 6)
    assert p1(bnb.CategoricalNB(**ADD_ONE), [[a], [a], [b], [b], [c]], yc, [[a]]) == near(expected)


def test_unseen_level():
    assert p1(bnb.CategoricalNB(**ADD_ONE), C, yc, [["d"]]) == near(2 / 5)
    declared = share(2 / 5 * 1 / 6, 3 / 5 * 1 / 7)
    assert p1(bnb.CategoricalNB(levels=list("abcd"), **ADD_ONE), C, yc, [["d"]]) == near(declared)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, pd.NaT])
def test_missing(missing):
    assert p1(bnb.BernoulliNB(**ADD_ONE), B, y, [[1, missing]]) == near(1 / 3)
    expected = share(4 * G_ANSWER, 3 * (1 - G_ANSWER))  # the row counts for its class alone
    assert p1(mle(), [*G.tolist(), [missing]], [*y, 1], [[2.5]]) == near(expected)
    with pytest.raises(ValueError, match=r"y is missing .* row 5"):
        mle().fit(G, [*"aabbb", missing])


def test_masked_cells_are_missing():
    assert p1(bnb.BernoulliNB(**ADD_ONE), B, y, np.ma.array([[1, 1]], mask=[[0, 1]])) == near(1 / 3)


def test_mixed_columns_count_the_class_prior_once_and_match_by_name():
    X = pd.DataFrame({"x": [0, 2, 1, 3, 7], "c": list("aabbc")})
    model = bnb.NaiveBayes(method="mle").fit(X, yc)
    query = pd.DataFrame({"extra": [[1]], "c": ["b"], "x": [2.5]})
    first = 2 / 5 * stats.norm.pdf(2.5, 5, 2) * 1 / 2
    second = 3 / 5 * stats.norm.pdf(2.5, 1, np.sqrt(2 / 3)) * 1 / 3
    assert model.predict_proba(query)[0, 1] == near(share(first, second))
    with pytest.raises(ValueError, match="no column 'x'"):
        model.predict(query[["c"]])


def test_weights():
    model = bnb.MultinomialNB(**ADD_ONE)
    expected = share(1 / 4 * 1 / 6 * 3 / 6, 3 / 4 * 8 / 13 * 1 / 13)
    assert p1(model, M, ym, [[1, 0, 1]], sample_weight=[2, 1, 1]) == near(expected)
    with pytest.raises(ValueError, match="-1 in row 1"):
        model.fit(M, ym, sample_weight=[2, -1, 1])


def test_class_prior():
    def with_prior(class_prior):
        return p1(bnb.GaussianNB(method="mle", class_prior=class_prior), G, y, [[2.5]])

    expected = 0.8 * G_ANSWER / (0.8 * G_ANSWER + 0.2 * (1 - G_ANSWER))
    for stated in {1: 0.8, 0: 0.2}, pd.Series([0.8, 0.2], index=[1, 0]), [0.2, 0.8]:
        assert with_prior(stated) == near(expected)
    assert (with_prior([0, 1]), with_prior([1, 0])) == (1, 0)
    with pytest.raises(ValueError, match="0 or more"):
        with_prior([-0.5, 1.5])


def reversed_csr(X):
    """Each row's cells in descending order of column, and each stored as two halves."""
    X = sparse.csr_array(np.asarray(X)[:, ::-1] / 2)
    indices = X.shape[1] - 1 - X.indices
    return sparse.csr_array((X.data.repeat(2), indices.repeat(2), 2 * X.indptr), X.shape)


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, reversed_csr]
)
def test_sparse(form):
    assert p1(mle(), form(G), y, form([[2.5]])) == near(G_ANSWER)
    flags = share(2 / 5 * 1 / 5, 4 / 5 * 3 / 5)
    assert p1(bnb.BernoulliNB(binarize=0.6, **ADD_ONE), form(B), y, form([[1, 0]])) == near(flags)
    counts = share(1 / 3 * 1 / 6 * 3 / 6, 2 / 3 * 5 / 9 * 1 / 9)
    assert p1(bnb.MultinomialNB(**ADD_ONE), form(M), ym, form([[1, 0, 1]])) == near(counts)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8, np.uint16])
@pytest.mark.parametrize("preset", [bnb.GaussianNB, bnb.MultinomialNB])
def test_narrow_types_give_the_float64_answer(dtype, preset):
    rng = np.random.default_rng(0)
    X, labels = rng.integers(100, 127, (2_000_000, 2)), rng.integers(0, 2, 2_000_000)
    expected = p1(preset(), X.astype(float), labels, [[110, 120]])
    assert p1(preset(), X.astype(dtype), labels, [[110, 120]]) == near(expected, 1e-12)


@pytest.mark.parametrize("preset", [bnb.MultinomialNB, bnb.PoissonNB])
def test_negative_counts_name_the_cell(preset):
    wrong = pd.DataFrame({"calls": [1, 2, 0], "visits": [1, 0, -3]})
    message = r"Column 'visits' holds -3 in row 2, .* 0 or more.*Gaussian"
    with pytest.raises(ValueError, match=message):
        preset().fit(wrong, ym)
    with pytest.raises(ValueError, match=message):
        preset().fit(wrong.abs(), ym).predict(wrong)


def test_binarising_everything_to_one_warns():
    with pytest.warns(UserWarning, match="every cell is 1"):
        bnb.BernoulliNB().fit(G + 1, y)


def test_many_classes():
    rng = np.random.default_rng(0)
    labels = np.arange(50_000) % 10_000
    X = rng.normal(0, 100, (10_000, 5))[labels] + rng.normal(size=(50_000, 5))
    assert bnb.GaussianNB().fit(X, labels).score(X[:5000], labels[:5000]) > 0.999


def test_correlated_columns():
    X, query = np.tile(G, 10), np.full((1, 10), 3)
    assert p1(mle(), X, y, query) == near(special.expit(10 * log_odds(3)))
    assert p1(mle().set_params(calibrate=0.1), X, y, query) == near(special.expit(log_odds(3)))

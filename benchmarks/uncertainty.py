"""What leave-one-out costs beside predict_proba, and intervals beside vectorised NumPy.

python benchmarks/uncertainty.py [--rows 200000] [--threads 1] [--cpu]
"""

import argparse
import time
import timeit

import numpy as np
from scipy import sparse

import bayesnb as bnb


def workloads(rows, rng):
    y = rng.integers(5, size=rows)
    shift = rng.random((5, 50))[y]
    yield bnb.Gaussian(), rng.normal(shift), y
    yield bnb.Categorical(), rng.binomial(4, 0.2 + shift / 2), y
    yield bnb.Bernoulli(), rng.random(shift.shape) < shift, y
    yield bnb.Poisson(), rng.poisson(4 * shift), y
    words = rng.zipf(1.2, (rows, 50)) % 20_000
    starts = np.arange(0, words.size + 1, 50)
    counts = sparse.csr_array((np.ones(words.size), words.ravel(), starts), (rows, 20_000))
    counts.sum_duplicates()
    yield bnb.Multinomial(), counts, y


def by_broadcasting(X, mu, variance):
    squares = ((X[:, None, None] - mu) ** 2 / variance).sum(axis=-1)
    return -(squares + np.log(variance).sum(axis=-1)) / 2


def by_matrix_product(X, mu, variance):
    """Expands the square: fast, but it loses precision far from the origin, and allows no NaN."""
    slopes = np.concatenate([-0.5 / variance, mu / variance], axis=-1)
    products = np.c_[X**2, X] @ slopes.reshape(-1, 2 * X.shape[1]).T
    return products.reshape(-1, *mu.shape[:2]) - (mu**2 / variance + np.log(variance)).sum(-1) / 2


def numpy_intervals(model, X, log_likelihood, draws):
    rng, (block,) = np.random.default_rng(0), model.fitted_.blocks
    parameters = block.draw(draws, rng)
    log_prior = np.log(rng.dirichlet(model.class_count_ + 1, draws))
    bounds = []
    for rows in np.array_split(X, len(X) // 100):
        scores = log_prior + log_likelihood(rows, parameters["mu"], parameters["variance"])
        # With the draws last, NumPy's reductions run over long rows.
        scores = np.ascontiguousarray(scores.transpose(0, 2, 1))
        proba = np.exp(scores - scores.max(axis=1, keepdims=True))
        proba /= proba.sum(axis=1, keepdims=True)
        bounds.append(np.quantile(proba, [0.05, 0.95], axis=-1).transpose(1, 2, 0))
    return np.concatenate(bounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000, help="for leave-one-out")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options, rng = parser.parse_args(), np.random.default_rng(0)

    def seconds(call, *args, repeat=4):
        timer = time.process_time if options.cpu else time.perf_counter
        return min(timeit.repeat(lambda: call(*args), timer=timer, number=1, repeat=repeat))

    print(f"loo_predict_proba over predict_proba, {options.rows:,} rows, 5 classes")
    for family, X, y in workloads(options.rows, rng):
        ratios = []
        for method in "mle", "map", "mean", "posterior":
            model = bnb.NaiveBayes(family, method=method, n_threads=options.threads).fit(X, y)
            ratio = seconds(model.loo_predict_proba, X, y) / seconds(model.predict_proba, X)
            ratios.append(f"{method} {ratio:.2f}")
        print(f"  {type(family).__name__:12}", *ratios, sep="  ")

    y = rng.integers(3, size=10_300)
    X = rng.normal(rng.random((3, 20))[y])
    model = bnb.GaussianNB(n_threads=options.threads, random_state=0).fit(X[:300], y[:300])
    X = X[300:]
    ours = seconds(model.predict_interval, X)
    print(f"predict_interval, 10,000 rows x 20 features x 3 classes x 1,000 draws: {ours:.2f} s")
    for formula in by_broadcasting, by_matrix_product:
        gap = np.abs(
            numpy_intervals(model, X[:200], formula, 1000) - model.predict_interval(X[:200])
        )
        theirs = seconds(numpy_intervals, model, X, formula, 1000, repeat=2)
        print(
            f"  NumPy {formula.__name__.replace('_', ' '):18} {theirs:.2f} s, "
            f"{theirs / ours:.1f} times as long; bounds differ by {gap.mean():.4f} on average"
        )


if __name__ == "__main__":
    main()

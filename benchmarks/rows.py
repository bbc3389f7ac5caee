"""One row at a time: predicting, and learning before predicting, beside the fastest peers.

    python benchmarks/rows.py [WORD ...]

Words pick the jobs whose names hold them. Jobs on public data need BAYESNB_DATA, and the peers
the extra `benchmarks`. A job whose peer does not import is skipped, with the reason.
"""

import sys
from functools import partial
from itertools import cycle

import pandas as pd
import speed
from sklearn import naive_bayes as sk

import bayesnb as bnb


def measurements(n_classes):
    job = speed.gaussian(5000, 14, n_classes)
    return job.X, job.y


def each_of(call, *columns):
    """A call that takes the next hundred rows, since one is too short to time."""
    rows = cycle(zip(*columns, strict=True))
    return lambda: [call(*next(rows)) for _ in range(100)]


def as_dicts(X):
    return pd.DataFrame(speed.named(X)).to_dict("records")


def taught_river(rows, y):
    from river.naive_bayes import GaussianNB

    model = GaussianNB()
    for row, label in zip(rows, y.tolist(), strict=True):
        model.learn_one(row, label)
    return model


def learn_then_predict(model):
    return lambda row, label: model.partial_fit(row, [label]).predict_proba(row)


def predict_dict(n_classes):
    X, y = measurements(n_classes)
    ours, rows = bnb.GaussianNB().fit(speed.named(X), y), as_dicts(X)
    return each_of(ours.predict_proba, rows), each_of(taught_river(rows, y).predict_proba_one, rows)


def learn_dict(n_classes):
    X, y = measurements(n_classes)
    ours, peer = bnb.GaussianNB().fit(speed.named(X), y), taught_river(rows := as_dicts(X), y)

    def theirs(row, label):
        peer.learn_one(row, label)
        return peer.predict_proba_one(row)

    return [each_of(step, rows, y.tolist()) for step in (learn_then_predict(ours), theirs)]


def learn_array(n_classes):
    X, y = measurements(n_classes)
    models = (model.fit(X, y) for model in (bnb.GaussianNB(), sk.GaussianNB()))
    return [each_of(learn_then_predict(model), X[:, None], y) for model in models]


def learn_post():
    job = speed.newsgroups()
    posts, models = [job.X[[i]] for i in range(100)], (job.ours, job.peer)
    return [each_of(learn_then_predict(m.fit(job.X, job.y)), posts, job.y[:100]) for m in models]


def predict_array(n_classes):
    from onnxruntime import InferenceSession
    from skl2onnx import to_onnx

    X, y = measurements(n_classes)
    graph = to_onnx(sk.GaussianNB().fit(X, y), X[:1], options={"zipmap": False})
    run = partial(InferenceSession(graph.SerializeToString()).run, ["probabilities"])
    rows = X[:, None]
    return each_of(bnb.GaussianNB().fit(X, y).predict_proba, rows), each_of(
        lambda row: run({"X": row}), rows
    )


def adult(method, model=None):
    job = speed.adult()
    model = (model or bnb.NaiveBayes(calibrate=True, random_state=0)).fit(job.X, job.y)
    return [each_of(getattr(model, method), job.X[:100].to_dict("records"))]


JOBS = {
    **{
        f"{name}, {n_classes} classes": partial(job, n_classes)
        for name, job in [
            ("Predict a dict | river", predict_dict),
            ("Predict an array | ONNX Runtime", predict_array),
            ("Learn and predict an array | scikit-learn", learn_array),
            ("Learn and predict a dict | river", learn_dict),
        ]
        for n_classes in (2, 10)
    },
    "Learn and predict a post of 20 Newsgroups | scikit-learn": learn_post,
    **{
        f"adult, calibrated: {method} | ": partial(adult, method)
        for method in ("predict_proba", "predict_set", "predict_uncertainty")
    },
    "adult, stacked: predict_proba | ": lambda: adult("predict_proba", bnb.StackedNB()),
}


def main(words):
    print("| Job | Peer | µs a row | Times faster |\n|---|---|---|---|")
    for name, make in JOBS.items():
        if not words or any(word.lower() in name.lower() for word in words):
            try:
                ours, *peer = speed.medians(*make())
            except ImportError as error:
                print(f"| {name} | skipped: {error.msg} | |")
                continue
            ratio = f"{peer[0] / ours:.2f}" if peer else ""
            print(f"| {name} | {ours * 1e4:,.1f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

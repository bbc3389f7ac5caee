"""The functions that the released model files name, and the rows that they were asked about."""

import datetime
import decimal

import pandas as pd


def heavy_tails(data):
    import pymc as pm

    mu = pm.Normal("mu", data.mean, 3 * data.sd, dims=("label", "feature"))
    return pm.StudentT.dist(nu=4, mu=mu[data.label], sigma=1)


def shares(data):
    import pymc as pm

    p = pm.Dirichlet("p", [2, 2, 2], shape=(data.n_classes, 3))
    return [pm.Categorical.dist(p=p[data.label])]


def by_comma(text):
    return text.split(",")


FUNCTIONS = [heavy_tails, shares, by_comma]

ODD = [
    *("a", 1, 2.5, b"x", (1, "b"), decimal.Decimal("0.1"), pd.Interval(0, 1)),
    *(datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 2, 3), datetime.time(4, 5)),
    datetime.timedelta(days=6),
]
TEXTS = ["ｶﾒﾗ ５０ ＯＦＦ,x", "カメラ 50 OFF", "iPhoneケース,co\xadop", "iPhone ケース,coop"]

_MIXED = pd.DataFrame(
    {
        "size": [0.1, 1.9, None],
        "shade": ["dark", "mid", "pale"],
        "flag": [False, True, True],
        "u": [0, 4, 2],
        "v": [3, 0, 2],
    }
)
_COUNTS = _MIXED[["u", "v"]].to_numpy()

QUERIES = {
    **dict.fromkeys(["custom", "custom-map", "priors", "given-back", "decomposed-labels"], _MIXED),
    **dict.fromkeys(["complement", "gaussian-preset", "bernoulli-preset"], _COUNTS),
    **dict.fromkeys(["multinomial-preset", "poisson-preset"], _COUNTS),
    "odd-levels": pd.DataFrame({"level": ODD}),
    "tokens": dict.fromkeys(["plain", "split", "letters"], TEXTS),
    "percentages": {"attendance": [86, 55, 72]},  # fitted on a file with "86%", read as 86
}

"""Peak memory of `bayesnb fit` and `predict` on files several times larger than a cap.

    python benchmarks/streaming.py [--cap MB] [--times N] [--folder FOLDER]

The files are sorted by class, and their first rows mislead: `code` begins with two values and
`late` with none. The class means are known, so the saved model is checked too.
Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BATCH_ROWS, MEASURES, MB = 100_000, 20, 10**6


def batch(number, label):
    import numpy as np
    import polars as pl

    rng, first = np.random.default_rng(number), number * BATCH_ROWS
    return pl.DataFrame(
        {
            "id": np.arange(first, first + BATCH_ROWS),
            **{f"x{j}": rng.normal(label, 2, BATCH_ROWS) for j in range(MEASURES)},
            "code": rng.integers(0, 2 if number == 0 else 50, BATCH_ROWS),
            "late": rng.normal(label, 1, BATCH_ROWS) if number else np.full(BATCH_ROWS, np.nan),
            "colour": pl.Series(["red", "green", "blue"])[
                rng.integers(0, 2 + bool(label), BATCH_ROWS)
            ],
            "class": pl.repeat(f"class {label}", BATCH_ROWS, eager=True),
        }
    ).fill_nan(None)


def write(path, megabytes):
    from pyarrow import parquet

    is_csv = path.suffix == ".csv"
    n_batches = max(6, -(-megabytes * MB // (BATCH_ROWS * MEASURES * (20 if is_csv else 10))))
    batches = (batch(number, 3 * number // n_batches) for number in range(n_batches))
    if is_csv:
        with path.open("wb") as file:
            for number, frame in enumerate(batches):
                frame.write_csv(file, include_header=not number)
        return
    with parquet.ParquetWriter(path, batch(0, 0).to_arrow().schema) as writer:
        for frame in batches:
            writer.write_table(frame.to_arrow())


def check(model_path, predictions):
    import numpy as np
    import polars as pl

    import bayesnb as bnb

    model = bnb.load(model_path)
    assert max(model.features_["code"].cuts) > 40
    assert model.features_["late"] == bnb.Gaussian(missing="informative")  # gaps only in class 0
    assert "identifier" in model.features_["id"]
    means = model.summary(features=["x0"]).loc["mu", "mle"]
    np.testing.assert_allclose(means, [0, 1, 2], atol=0.02)
    ids = pl.scan_csv(predictions).select("id").collect()["id"].to_numpy()
    np.testing.assert_array_equal(ids, np.arange(model.class_count_.sum()))


def measured(*arguments):
    """Seconds and peak resident megabytes of a Python process. This one stays small, because a
    child's peak starts from its parent's."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / MB


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap", type=int, default=700, help="megabytes that no command may pass")
    parser.add_argument("--times", type=float, default=3, help="a file's size over the cap")
    parser.add_argument("--folder", help="where to put the files (default: a temporary folder)")
    args = parser.parse_args()
    over = False
    print(f"{'file':<14}{'MB':>7}  {'command':<24}{'seconds':>8}{'peak MB':>9}")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        model, out = Path(folder, "model.bnb"), Path(folder, "out.csv")
        for name in "iris", "large.csv", "large.parquet":  # iris shows what the libraries take
            data, large = (name, False) if name == "iris" else (Path(folder, name), True)
            if large:
                measured(__file__, "write", data, int(args.cap * args.times))
            commands = {
                "fit": [data, "-o", model],
                "fit --method posterior": [data, "-o", model],
                "predict": [model, data, "-o", out, *["--keep", "id"] * large],
            }
            for command, arguments in commands.items():
                seconds, peak = measured("-m", "bayesnb", *command.split(), *arguments, "--quiet")
                size = data.stat().st_size / MB if large else 0
                print(
                    f"{name:<14}{size:>7,.0f}  {command:<24}{seconds:>8.1f}{peak:>9,.0f}",
                    flush=True,
                )
                over |= peak > args.cap
            if large:
                measured(__file__, "check", model, out)
                data.unlink()
    sys.exit(f"A command passed the cap of {args.cap} MB." if over else None)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path, megabytes]:
            write(Path(path), int(megabytes))
        case ["check", model_path, predictions]:
            check(model_path, predictions)
        case _:
            main()

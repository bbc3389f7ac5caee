import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_file():
    """`data_file("tabular/car.csv")`: a file beside the folder that BAYESNB_DATA names.

    Without it a test is skipped, except in CI, where it fails.
    """

    def find(name):
        folder = os.environ.get("BAYESNB_DATA")
        path = Path(folder).resolve().parent / name if folder else None
        if path is None or not path.exists():
            reason = f"needs the public data file {name}: see docs/architecture.md, Tests"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return path

    return find

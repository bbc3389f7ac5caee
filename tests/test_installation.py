import os
import shutil
import subprocess
import sys
from pathlib import Path

import bayesnb


def test_works_where_nothing_can_be_written(tmp_path):
    package = tmp_path / "bayesnb"
    shutil.copytree(Path(bayesnb.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file in a folder's place stops the administrator too, which permissions would not.
    (blocked := package / "kernels" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = (
        "import bayesnb as bnb; print(bnb.__file__);"
        "print(bnb.GaussianNB().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]]))"
    )
    command = [sys.executable, "-B", "-c", script]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | folders, text=True)
    assert printed.split() == [str(package / "__init__.py"), "[1]"]
    assert not list(tmp_path.rglob("*.nbi"))

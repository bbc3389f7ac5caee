import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesnb

ROOT = Path(bayesnb.__file__).parents[1]
PREDICT = (
    "import bayesnb as bnb;"
    "print(bnb.GaussianNB().fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]]))"
)


def copy_package(folder):
    source = Path(bayesnb.__file__).parent
    return shutil.copytree(source, folder / "bayesnb", ignore=lambda *_: ["__pycache__"])


def run(script, folder, **variables):
    command = [sys.executable, "-B", "-c", script]
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.run(
        command, cwd=folder, env=environment | variables, text=True, capture_output=True
    )


def test_works_where_nothing_can_be_written(tmp_path):
    package = copy_package(tmp_path)
    # A file in a folder's place stops the administrator too, which permissions would not.
    (blocked := package / "kernels" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    printed = run(f"import bayesnb; print(bayesnb.__file__); {PREDICT}", tmp_path, **folders).stdout
    assert printed.split() == [str(package / "__init__.py"), "[1]"]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("read_only", [False, True])
def test_compiled_code_is_kept_until_any_kernel_file_changes(tmp_path, read_only):
    kernels = copy_package(tmp_path) / "kernels"
    if read_only:
        (kernels / "__pycache__").touch()
    (kernels / "outer.py").write_text(
        "from bayesnb.kernels.constant import VALUE\n"
        "from bayesnb.kernels.jit import kernel\n"
        "@kernel\n"
        "def value(): return VALUE\n"
    )
    script = "from bayesnb.kernels.outer import value; print(value(), len(value.stats.cache_hits))"
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    for value, hits in (1, 0), (1, 1), (2, 0):
        (kernels / "constant.py").write_text(f"VALUE = {value}")
        os.utime(kernels / "constant.py", (0, 0))
        assert run(script, tmp_path, **home).stdout.split() == [str(value), str(hits)]


@pytest.mark.parametrize(
    "change",
    [
        "dispatcher.Dispatcher.enable_caching = lambda self: setattr(self, '_cache', Sealed())",
        "del runtime.rtsys",
        "load = caching.Cache.load_overload\n"
        "def strict(self, signature, context):\n"
        "    assert isinstance(context, base.BaseContext)\n"
        "    return load(self, signature, context)\n"
        "caching.Cache.load_overload = strict",
    ],
    ids=["cache sealed", "runtime moved", "context checked"],
)
def test_a_numba_with_other_internals_still_fits(change):
    script = (
        "from numba.core import base, caching, cpu, dispatcher, runtime\n"
        "class Sealed(caching.NullCache): load_overload = property(lambda _: lambda *_: None)\n"
        f"{change}\n"
    )
    assert run(script + PREDICT, ROOT).stdout.split() == ["[1]"]


def test_without_the_compiler_one_line_says_why(tmp_path):
    (data := tmp_path / "data.csv").write_text("x,y\n0.5,a\n1.5,a\n8.5,b\n9.5,b\n")
    arguments = ["fit", str(data), "--target", "y", "-o", str(tmp_path / "model.bnb")]
    script = f"from bayesnb.cli import main; main({arguments})"
    lines = run(script, ROOT, NUMBA_DISABLE_JIT="1").stderr.splitlines()
    assert len(lines) == 1
    assert "NUMBA_DISABLE_JIT" in lines[0]

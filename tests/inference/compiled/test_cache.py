"""The disk cache, in fresh processes, on a copy of the package with a kernel and its helper."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opinionlab.inference import compiled

HELPER = """
from opinionlab.inference.compiled.decorators import inlined
@inlined
def number():
    return {}
"""
KERNEL = """
from opinionlab.inference.compiled.decorators import kernel
from opinionlab.inference.far.helper import number
@kernel
def ours():
    return number()
"""
USER = """
from numba import config, njit
settings = dict(vars(config))
from opinionlab.inference.example import ours
print(ours(), len(ours.stats.cache_hits))
assert vars(config) == settings
"""
THEIR_KERNEL = """
@njit(cache=True)
def theirs():
    return 7
print(theirs(), len(theirs.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    package, ignored = tmp_path / "opinionlab" / "inference", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(compiled.__file__).parent, package / "compiled", ignore=ignored)
    (package.parent / "__init__.py").touch()
    (package / "far").mkdir()
    (package / "far" / "helper.py").write_text(HELPER.format(1))
    (package / "example.py").write_text(KERNEL)
    (tmp_path / "user.py").write_text(USER)
    return package


def run(root):
    """Each kernel's result, and whether it came from the disk."""
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(root / "home"))
    command = [sys.executable, "-B", "-W", "error", root / "user.py"]
    return subprocess.check_output(command, env=env, text=True).splitlines()


def test_a_change_in_another_file_recompiles_our_kernels_and_not_the_users(package, tmp_path):
    (tmp_path / "user.py").write_text(USER + THEIR_KERNEL)
    assert run(tmp_path) == ["1 0", "7 0"]
    assert run(tmp_path) == ["1 1", "7 1"]
    (package / "far" / "helper.py").write_text(HELPER.format(2))
    assert run(tmp_path) == ["2 0", "7 1"]
    assert sorted(path.suffix for path in (package / "__pycache__").iterdir()) == [".nbc", ".nbi"]


def test_a_read_only_installation_uses_the_users_cache(package, tmp_path):
    (package / "__pycache__").touch()  # A file in a folder's place stops even root.
    assert [run(tmp_path), run(tmp_path)] == [["1 0"], ["1 1"]]


def test_with_nowhere_to_write_each_process_compiles(package, tmp_path):
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert [run(tmp_path), run(tmp_path)] == [["1 0"], ["1 0"]]

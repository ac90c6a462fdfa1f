import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
FOLDERS = ("models", "inference", "corpus", "analysis", "estimators", "validation")


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout


def test_help_imports_nothing_heavy():
    assert (
        python("import sys, opinionlab.cli; print({'numpy', 'pandas'} & {*sys.modules})")
        == "set()\n"
    )


def test_fitting_needs_neither_jax_nor_torch_and_changes_no_global_setting():
    script = """
import os, sys, numpy as np, pandas as pd
environment, state = dict(os.environ), np.random.get_state()[1].copy()
import opinionlab
assert environment == dict(os.environ)
table = pd.DataFrame({"text": ["good guitar"], "user": 1, "item": 1, "score": 1})
for model in (opinionlab.LJST(n_sweeps=2), opinionlab.TLCM(language=None)):
    model.fit(table).predict(table)
assert (state == np.random.get_state()[1]).all()
print({"jax", "torch", "matplotlib", "arviz"} & {*sys.modules})
"""
    assert python(script) == "set()\n"


def test_the_wheel_holds_the_source_files_and_no_others(tmp_path):
    copy, expected = tmp_path / "source", set()
    for folder in ("api", *FOLDERS):
        ignored = shutil.ignore_patterns("__pycache__", *FOLDERS)
        shutil.copytree(ROOT / folder, copy / folder, ignore=ignored)
        inside = Path("opinionlab", "" if folder == "api" else folder)
        files = (path for path in (copy / folder).rglob("*") if path.is_file())
        expected |= {(inside / path.relative_to(copy / folder)).as_posix() for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", copy], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


def test_arviz_needs_no_cache_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    script = "from opinionlab.analysis.diagnostics import to_arviz\n"
    assert python(script + "print(to_arviz({'x': [[1, 2]]}).posterior['x'].size)") == "2\n"

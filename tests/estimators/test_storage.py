import json
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator

from opinionlab.estimators import memory
from opinionlab.estimators.packing import pack, unpack
from opinionlab.estimators.storage import MANIFEST, MODEL_FILE, Saveable, load


class Box(Saveable, BaseEstimator):
    def __init__(self, setting=None):
        self.setting = setting

    def fill(self, content):
        self.content_ = content
        return self

    def _export(self):
        return {"content": self.content_}

    def _restore(self, state):
        self.content_ = state["content"]


def through_json(value):
    arrays = []
    return unpack(json.loads(json.dumps(pack(value, arrays))), arrays)


def edit_manifest(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[MANIFEST] = json.dumps(json.loads(members[MANIFEST]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def saved(tmp_path):
    Box((2, 3)).fill(np.arange(5.0)).save(tmp_path / "box")
    return tmp_path / "box"


atoms = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    atoms | st.frozensets(atoms) | st.sets(atoms),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(atoms, inner),
    max_leaves=8,
)


@given(values)
def test_plain_values_keep_their_types(value):
    back = through_json(value)
    assert back == value
    assert type(back) is type(value)


def test_numpy_scipy_and_pandas_values_come_back():
    plain = [np.int64(3), np.float32(0.5), np.True_, range(1, 9, 2), Path("a/b")]
    assert through_json(plain) == plain
    words = np.array([["a", "好"], ["", "d"]], dtype=object)
    assert np.array_equal(through_json(words), words)
    assert (through_json(sparse.eye_array(3)).toarray() == np.eye(3)).all()
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [0.5, np.nan], "d": ["u", "v"]})
    for table in (frame, frame.set_index("b"), frame.set_index(["a", "b"])):
        pd.testing.assert_frame_equal(through_json(table), table)
        pd.testing.assert_series_equal(through_json(table["c"]), table["c"])


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_random_generators_go_on_where_they_were(make):
    rng = make(5)
    rng.random(3)
    assert through_json(rng).random() == rng.random()


def test_a_model_loads_from_its_file_or_its_folder(saved, tmp_path):
    Box.load(saved).save(tmp_path)
    assert (tmp_path / MODEL_FILE).read_bytes() == saved.read_bytes()
    assert load(tmp_path).setting == (2, 3)
    assert load(tmp_path).content_.tolist() == [0, 1, 2, 3, 4]


def test_a_parameter_that_cannot_be_stored_is_named(saved):
    with pytest.raises(ValueError, match="parameter setting: a function cannot be stored"):
        Box(lambda text: text).fill(1).save(saved)
    assert load(saved).setting == (2, 3)


def test_no_damaged_byte_changes_a_model_in_silence(saved):
    whole = saved.read_bytes()
    flipped = [whole[:n] + bytes([whole[n] ^ 0x11]) + whole[n + 1 :] for n in range(len(whole))]
    for damaged in [*flipped, *(whole[:n] for n in range(0, len(whole), 20))]:
        saved.write_bytes(damaged)
        try:
            box = load(saved)
        except ValueError as error:
            assert "damaged" in str(error)
        else:  # Some bytes of a zip, such as its dates, mean nothing.
            assert (box.setting, box.content_.tolist()) == ((2, 3), [0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "upgrade opinionlab"),
        ({"model": "this.Poem"}, "this.Poem, is unknown"),
        ({"state": {"kind": "eval", "value": "1"}}, "damaged"),
    ],
)
def test_newer_and_foreign_files_are_refused(saved, changes, message):
    edit_manifest(saved, **changes)
    with pytest.raises(ValueError, match=message):
        load(saved)
    assert "this" not in sys.modules


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no saved model"):
        load(tmp_path)


def test_a_failed_save_leaves_the_earlier_model_and_no_litter(saved, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        Box("new").fill(np.zeros(3)).save(saved)
    assert load(saved).setting == (2, 3)
    assert list(saved.parent.iterdir()) == [saved]


KILLED_WHILE_SAVING = """
import os, signal, sys
import numpy as np
from opinionlab.estimators.storage import Saveable

class Doomed(Saveable):
    get_params = lambda self, deep: {}
    _export = lambda self: {"content": np.zeros(10**5)}

def write_and_die(file, array, **_):
    file.write(array.tobytes())
    os.kill(os.getpid(), signal.SIGKILL)

np.lib.format.write_array = write_and_die
Doomed().save(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_saving_leaves_the_earlier_model_whole(saved):
    before = saved.read_bytes()
    process = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved], check=False)
    assert process.returncode == -signal.SIGKILL
    assert saved.read_bytes() == before


def test_memory_is_refused_with_advice_and_a_container_limit_counts(tmp_path, monkeypatch):
    memory.require_memory(1e6, "lower n_topics")
    (tmp_path / "limit").write_text("1000\n")
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / "limit"])
    with pytest.raises(ValueError, match=r"0\.1 GB of memory and 0\.0 GB is free; lower n_topics"):
        memory.require_memory(1e8, "lower n_topics")

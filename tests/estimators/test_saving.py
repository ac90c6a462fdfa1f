import io
import json
import signal
import subprocess
import sys
import zipfile
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simplemma

from opinionlab import LJST, TLCM, OpinionlabWarning, load, read_reviews
from opinionlab.estimators import running
from opinionlab.estimators.saving import models
from opinionlab.estimators.saving.archive import MANIFEST
from opinionlab.inference.ljst.topics_first import TopicsFirst


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def arrays_of(path):
    members = members_of(path).items()
    return {name: np.load(io.BytesIO(content)) for name, content in members if name != MANIFEST}


@pytest.fixture(scope="module")
def tiny():
    return LJST(1, 2, n_chains=1, n_sweeps=2, lexicon=None).fit(["good", "bad"], [1, 0])


@pytest.fixture
def saved(tiny, tmp_path):
    tiny.save(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.fixture(params=["ljst", "tlcm"])
def model(request):
    return request.getfixturevalue(request.param)


def test_a_shared_model_predicts_and_describes_as_the_fit_does(model, gear, hotels, tmp_path):
    gear = gear.assign(text=hotels["text"]) if isinstance(model, LJST) else gear
    model.save(tmp_path)
    shared = type(model).load(tmp_path)
    np.testing.assert_array_equal(shared.predict(gear), model.predict(gear))
    assert shared.convergence() == model.convergence()
    assert shared.perplexity(gear[:9]) == model.perplexity(gear[:9])
    np.testing.assert_array_equal(shared.alignment().order, model.alignment().order)
    table = "predict_interval" if isinstance(model, LJST) else "explain"
    for use in (
        lambda m: m.top_words(),
        lambda m: m.diagnostics(),
        lambda m: getattr(m, table)(gear),
    ):
        pd.testing.assert_frame_equal(use(shared), use(model))
    for use in (shared.resume, shared.predictive_check, lambda: shared.save("x", resumable=True)):
        with pytest.raises(ValueError, match="resumable=True"):
            use()


@pytest.mark.parametrize("make", [LJST, LJST.paper, lambda: TLCM(language=None)])
def test_a_shared_model_holds_no_text_label_or_path(make, gear, tmp_path):
    table = gear[:293].assign(score=np.random.default_rng(0).uniform(1, 5, 293))
    model = make().fit(table)
    model.notes = {"file": "/home/private/reviews.csv", "sha256": "0", "choices": {}}
    n_tokens, inner = table["text"].str.split().str.len().sum(), np.sort(table["score"])[1:-1]
    unit = (inner - table["score"].min()) / np.ptp(table["score"])

    def leaks(resumable):
        model.save(tmp_path / "model", resumable=resumable)
        arrays = arrays_of(tmp_path / "model").values()
        numbers = np.concatenate([a.ravel() for a in arrays if a.dtype.kind == "f"])
        return {
            "text": any(n_tokens in a.shape for a in arrays),
            "label": np.isin([inner, unit], numbers).any()
            or any(a.shape[:1] == (293,) and a.ndim > 1 for a in arrays),
            "path": b"private" in members_of(tmp_path / "model")[MANIFEST],
        }

    assert all(leaks(True).values())
    assert not any(leaks(False).values())


def test_a_model_of_long_real_reviews_is_small(data_dir, tmp_path):
    LJST(n_sweeps=20).fit(read_reviews(data_dir / "yelp.csv.zip")).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 20e6


def test_a_folder_resumes_only_from_the_checkpoint_of_the_same_fit(tiny, ljst, tmp_path):
    tiny.save(tmp_path / models.CHECKPOINT_FILE, resumable=True)
    assert load(tmp_path).resume(4).n_sweeps_done_ == 4
    tiny.save(tmp_path)
    assert load(tmp_path).resume(4).n_sweeps_done_ == 4
    ljst.save(tmp_path)
    assert (load(tmp_path).n_topics, load(tmp_path).run_) == (5, None)


def test_saving_again_gives_the_same_bytes_and_a_subclass_comes_back(saved, tmp_path):
    load(saved).save(tmp_path)
    assert (tmp_path / models.MODEL_FILE).read_bytes() == saved.read_bytes()

    class Mine(LJST):
        pass

    Mine(n_sweeps=2).fit(["good"]).save(saved)
    assert type(load(saved)) is Mine
    with pytest.raises(ValueError, match="holds a Mine, not a TLCM"):
        TLCM.load(saved)


def test_a_setting_that_cannot_be_stored_is_named(tiny, saved):
    with pytest.raises(ValueError, match="its method: a TopicsFirst cannot be stored"):
        deepcopy(tiny).set_params(method=TopicsFirst(0)).save(saved)
    assert load(saved).method == "gibbs"


def test_no_damaged_byte_changes_a_model_in_silence(tiny, saved):
    whole, expected = saved.read_bytes(), tiny.predict(["good"])
    places = range(0, len(whole), 3)
    flipped = [whole[:n] + bytes([whole[n] ^ 0x11]) + whole[n + 1 :] for n in places]
    for damaged in [*flipped, *(whole[:n] for n in range(0, len(whole), 50))]:
        saved.write_bytes(damaged)
        try:
            model = load(saved)
        except ValueError as error:
            assert "damaged" in str(error)
        else:  # Some bytes of a zip, such as its dates, mean nothing.
            assert model.predict(["good"]) == expected


def test_arrays_that_do_not_fit_together_are_damage(model, gear, tmp_path):
    path, n_refused = tmp_path / "model", 0
    model.save(path, resumable=True)
    members, expected = members_of(path), model.predict(gear[:3])
    for name, array in arrays_of(path).items():
        shorter = io.BytesIO()
        np.save(shorter, array[..., 1:])
        write_members(path, members | {name: shorter.getvalue()})
        try:
            loaded = load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            n_refused += 1
        else:  # Such as a trace, whose length is free.
            np.testing.assert_array_equal(loaded.predict(gear[:3]), expected)
    assert n_refused > len(members) / 2


@pytest.mark.parametrize("error", [KeyError, ValueError, AttributeError])
def test_an_error_of_ours_is_not_called_damage(tiny, saved, monkeypatch, error):
    def fail(*_):
        raise error("ours")

    tiny.save(saved, resumable=True)
    monkeypatch.setattr(TopicsFirst, "restore", fail)
    with pytest.raises(error, match=r"^'?ours"):
        load(saved)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "upgrade opinionlab"),
        ({"model": "this.Poem"}, "this.Poem, is unknown"),
        ({"model": "TLCM"}, "damaged"),
        ({"values": {"seed_": {"kind": "eval", "value": "1"}}}, "damaged"),
        ({"values": {"seed_": {"kind": "Popen", "value": []}}}, "damaged"),
        ({"values": {}}, "damaged"),
    ],
)
def test_newer_and_foreign_files_are_refused(saved, changes, message):
    members = members_of(saved)
    write_members(saved, members | {MANIFEST: json.dumps(json.loads(members[MANIFEST]) | changes)})
    with pytest.raises(ValueError, match=message):
        load(saved)
    assert "this" not in sys.modules


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no saved model"):
        load(tmp_path)


def fill_the_disk(*_, **__):
    raise OSError(28, "No space left on device")


def test_a_failed_save_leaves_the_earlier_model_and_no_litter(ljst, saved, monkeypatch):
    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        ljst.save(saved)
    assert load(saved).n_topics == 1
    assert list(saved.parent.iterdir()) == [saved]


def test_a_failed_checkpoint_does_not_end_the_fit(ljst, hotels, tmp_path, monkeypatch):
    monkeypatch.setattr(np.lib.format, "write_array", fill_the_disk)
    monkeypatch.setattr(running, "CHECKPOINT_SECONDS", 0)
    with pytest.warns(OpinionlabWarning, match="checkpoint.* .No space.* without this checkpoint"):
        model = LJST(**ljst.get_params()).fit(hotels[:400], checkpoint=tmp_path / "model")
    np.testing.assert_array_equal(model.word_probs_, ljst.word_probs_)


KILLED_WHILE_SAVING = """
import os, signal, sys
import numpy as np
from opinionlab import load

model = load(sys.argv[1])
np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
model.save(sys.argv[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_saving_leaves_the_earlier_model_and_the_next_save_clears_up(tiny, saved):
    before = saved.read_bytes()
    process = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved], check=False)
    assert process.returncode == -signal.SIGKILL
    assert saved.read_bytes() == before
    assert len(list(saved.parent.glob("saved.*.partial"))) == 1
    tiny.save(saved)
    assert list(saved.parent.iterdir()) == [saved]


SECRET = "zebra quince mango walrus falcon"


@pytest.mark.parametrize("model", [LJST(2, 2, n_sweeps=2), TLCM(language=None, max_iter=1)])
def test_the_vocabulary_does_not_spell_a_text(model, gear):
    model.fit(gear[:40].assign(text=[SECRET, *gear["text"][1:40]]))
    assert [word for word in model.vocabulary_ if word in SECRET.split()] == sorted(SECRET.split())


def test_a_shared_model_can_be_inspected(model, tmp_path):
    model.save(tmp_path)
    shared = load(tmp_path)
    assert "predict" in dir(shared)
    assert not hasattr(shared, "problem_")
    assert "text/html" in shared._repr_mimebundle_()


def test_a_folder_gives_what_was_saved_last_and_keeps_the_data_apart(tiny, ljst, tmp_path):
    for model, resumable in [(tiny, False), (ljst, True), (tiny, False), (ljst, True)]:
        model.save(tmp_path, resumable=resumable)
        (tmp_path / models.MODEL_FILE).touch()
        assert load(tmp_path).n_topics == model.n_topics
        assert load(tmp_path / models.MODEL_FILE).run_ is None
    LJST(3, n_sweeps=2).fit(["good"], checkpoint=tmp_path)
    assert (load(tmp_path).n_topics, load(tmp_path / models.MODEL_FILE).n_topics) == (3, 1)
    (tmp_path / models.CHECKPOINT_FILE).write_text("damaged")
    with pytest.warns(OpinionlabWarning, match="checkpoint.opinionlab is damaged"):
        assert load(tmp_path).n_topics == 1


@pytest.mark.parametrize("method", ["gibbs", "blocked", "cvb0", "map-em"])
def test_a_checkpoint_whose_trace_or_state_is_a_row_short_is_damaged(method, hotels, saved):
    model = LJST(2, 2, n_chains=1, n_sweeps=9, thin=2, method=method).fit(hotels[:20])
    run, (chain,) = model.run_, model.run_.chains
    changes = [
        {"record": chain.record._replace(**{name: getattr(chain.record, name)[:-1]})}
        for name in ("log_joints", "cell_counts")
    ]
    changes += [{"state": chain.state | {n: a[:-1]}} for n, a in chain.state.items() if np.ndim(a)]
    for change in changes:
        model.run_ = replace(run, chains=(replace(chain, **change),))
        model.save(saved, resumable=True)
        with pytest.raises(ValueError, match="damaged"):
            load(saved)


def test_an_error_in_a_constructor_is_not_called_damage(saved, monkeypatch):
    monkeypatch.setattr(LJST, "__init__", lambda self, **settings: {}["ours"])
    with pytest.raises(KeyError, match="ours"):
        load(saved)


def test_a_saved_tlcm_reads_alike_under_another_simplemma(gear, tmp_path, monkeypatch):
    model = TLCM((1, 2), (1, 2), sigma=1, max_iter=3, early_stopping=False).fit(gear[:200])
    model.save(tmp_path)
    new = gear[200:260].assign(text=lambda table: table["text"] + " The tuner's strings buzzed.")
    before = model.perplexity(new)
    fresh = replace(model.pipeline_, reader=replace(model.pipeline_.reader, lemmas=None))
    np.testing.assert_array_equal(
        model.pipeline_.documents(new["text"]).words, fresh.documents(new["text"]).words
    )
    monkeypatch.setattr(simplemma, "lemmatize", lambda word, _: model.vocabulary_[len(word)])
    monkeypatch.setattr(simplemma, "is_known", lambda word, _: len(word) != 6)
    assert load(tmp_path).perplexity(new) == before

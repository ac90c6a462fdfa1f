import io
import json
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from opinionlab import LJST, load, read_reviews, validation
from opinionlab.cli import main
from opinionlab.estimators.saving import archive
from opinionlab.report import folder
from opinionlab.validation.ladder import plan
from opinionlab.validation.ladder.faults import planted_faults

HOSTILE = '=1+1 <img src="https://example.invalid/x" onerror="alert(1)"> $\\frac$ 很好吃 \x1b[31m'
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def reviews(tmp_path, gear):
    table = gear[:200].rename(columns={"text": "Words"})
    table.loc[:1, ["Words", "user"]] = [[HOSTILE * 3, "@user"], ["", "user1"]]
    table.to_csv(tmp_path / "reviews.csv", index=False)
    return tmp_path / "reviews.csv"


@pytest.mark.parametrize("model", ["ljst", "bi-ljst", "tlcm", "tsm"])
def test_fit_predict_and_lengthen(run, reviews, tmp_path, model):
    out = tmp_path / "out"
    status, stdout, stderr = run(
        "fit", model, reviews, "--out", out, "--text", "Words", "--sweeps", 20
    )
    assert status == 0
    assert "Convergence" in stdout
    assert "1 row (3)" in stdout
    assert "Read 200 rows" in stderr
    status, stdout, _ = run("predict", out, reviews)
    printed = pd.read_csv(io.StringIO(stdout))
    np.testing.assert_allclose(
        printed["prediction"], load(out).predict(read_reviews(reviews, text="Words"))
    )
    assert printed["row"].tolist() == list(range(2, 202))
    assert run("resume", out, "--sweeps", 30)[0] == 0
    for table in out.glob("*.csv"):
        assert not re.search(r'(^|,)"?[=@]', table.read_text(encoding="utf-8-sig"), re.MULTILINE)


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_the_page_loads_alone_and_keeps_text_as_text(run, tmp_path):
    pd.DataFrame({"text": [HOSTILE, "good food"], "score": [1, 2]}).to_csv(tmp_path / "a.csv")
    assert run("fit", "ljst", tmp_path / "a.csv", "--out", tmp_path, "--topics", 2)[0] == 0
    flags = [
        "--headless",
        "--no-sandbox",
        "--enable-logging=stderr",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", f"--log-net-log={tmp_path / 'net.json'}"]
    page = (tmp_path / "report.html").as_uri()
    shown = subprocess.run(
        [BROWSER, *flags, "--dump-dom", page], capture_output=True, text=True, timeout=120
    )
    assert "&lt;img src=" in shown.stdout
    assert "CONSOLE" not in shown.stderr
    assert "example.invalid" not in (tmp_path / "net.json").read_text()
    assert {link[0] for link in re.findall(r'<[^>]* (?:src|href)="(#|data:|.)', shown.stdout)} == {
        "#",
        "d",
    }


def test_an_earlier_result_is_never_silently_replaced(run, reviews, tmp_path):
    fit = ("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4)
    assert run(*fit)[0] == 0
    before = (tmp_path / "model.opinionlab").read_bytes()
    assert run(*fit)[0] == run(*fit, "--overwrite", "--topics", 0)[0] == 2
    assert (tmp_path / "model.opinionlab").read_bytes() == before
    assert run(*fit, "--overwrite", "--topics", 2)[0] == 0
    assert load(tmp_path).n_topics == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit ljst missing.csv --out o", "no file"),
        ("fit lda reviews.csv --out o", "must be one of"),
        ("fit ljst reviews.csv --out o --text nothing", "no column 'nothing'"),
        ("fit ljst reviews.csv --out o --score user", "row 2"),
        ("fit tlcm reviews.csv --out o --topics 3", "no setting n_topics"),
        ("fit ljst reviews.csv --out o --set word_prior=much", "word_prior"),
        ("fit ljst reviews.csv --out reviews.csv", "must name a folder"),
        ("predict . reviews.csv", "no saved model"),
        ("predict reviews.csv reviews.csv", "damaged"),
        ("evaluate ljst reviews.csv --labelled 2", "labelled share"),
        ("compare ljst reviews.csv --methods magic", "method must be"),
        ("validate lda", "must be one of"),
    ],
)
def test_bad_input_gets_one_sentence(run, reviews, monkeypatch, arguments, message):
    monkeypatch.chdir(reviews.parent)
    status, stdout, stderr = run(*arguments.split())
    assert (status, stdout) == (2, "")
    assert message in stderr.splitlines()[-1]


def test_a_failed_check_exits_with_1(run, monkeypatch):
    monkeypatch.setattr(plan, "rungs", lambda model: planted_faults()["Eq. 25 as printed"][:2])
    status, stdout, _ = run("validate", "bi-ljst", "--json")
    assert status == 1
    assert [check["passed"] for check in json.loads(stdout)["checks"]] == [True, False]
    assert "Resampling position" in run("validate", "bi-ljst")[1]
    assert len(validation.validate("bi-ljst")) == 2


def test_a_saved_fit_is_validated(run, reviews, tmp_path, monkeypatch):
    out = tmp_path / "out"
    run("fit", "ljst", reviews, "--out", out, "--text", "Words", "--sweeps", 4)
    monkeypatch.setattr("opinionlab.estimators.checking.draws.MAX_SWEEPS", 2)
    status, stdout, _ = run("validate", "--fit", out, "--json")
    assert status == 0
    assert {check["model"] for check in json.loads(stdout)["checks"]} == {"ljst"}
    monkeypatch.setattr("opinionlab.inference.ljst.joint.log_joint", lambda *_: 0.0)
    status, stdout, _ = run("validate", "--fit", out)
    assert status == 1
    assert "The log joint should be" in stdout
    assert run("validate", "ljst", "--fit", out)[0] == 2
    (out / "checkpoint.opinionlab").unlink()
    status, _, stderr = run("validate", "--fit", out)
    assert status == 2
    assert "training data" in stderr


def test_evaluate_prints_json(run, reviews):
    arguments = (
        "--splits",
        2,
        "--topics",
        "2,3",
        "--group",
        "user",
        "--set",
        "n_sweeps=4",
        "--json",
    )
    summary = pd.DataFrame(json.loads(run("evaluate", "ljst", reviews, *arguments)[1])["summary"])
    assert set(summary["model"]) == {
        "mean",
        "ridge",
        "ridge, bigrams",
        "LJST",
        "JST",
        "ReverseJST",
        "TSM",
    }
    assert len(summary) == 3 + 2 * 4
    assert summary["chosen"].sum() == 4


def test_a_killed_fit_resumes_to_the_same_result(reviews, tmp_path):
    script = "import opinionlab.estimators.running as r; r.CHECKPOINT_SECONDS = 0\n"
    script += "import opinionlab.cli as c; c.main()"
    arguments = ["fit", "ljst", reviews, "--out", tmp_path, "--sweeps", "3000", "--chains", "2"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        while not (tmp_path / "checkpoint.opinionlab").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    model, table = load(tmp_path), read_reviews(reviews)
    assert 0 < model.n_sweeps_done_ < 3000
    expected = LJST(n_sweeps=3000, n_chains=2).fit(table).predict(table)
    np.testing.assert_array_equal(model.resume().predict(table), expected)


def test_the_users_own_files_are_never_lost(run, reviews, tmp_path):
    fit = ("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4, "--overwrite")
    for name in ("lexicon.csv", "trace.csv"):
        (tmp_path / name).write_text("word,polarity\neasy,1\n")
    assert "would replace" in run(*fit, "--lexicon", tmp_path / "lexicon.csv")[2]
    assert run(*fit)[0] == 0
    assert "trace.csv is not as fit wrote it" in run("resume", tmp_path, "--sweeps", 6)[2]
    assert (tmp_path / "trace.csv").exists()


def test_two_fits_never_share_a_folder(run, reviews, tmp_path):
    out = tmp_path / "out"
    with folder.claimed(out):
        for command in (("fit", "ljst", reviews, "--overwrite", "--out"), ("resume",)):
            assert "Another fit is writing" in run(*command, out)[2]
    assert not out.exists()


@pytest.mark.parametrize("dies_in", ["settings_blocks", "replacing", None])
def test_a_broken_overwrite_never_leaves_one_fits_model_beside_anothers_report(
    run, reviews, tmp_path, monkeypatch, dies_in
):
    def die(*_):
        raise SystemExit(137)

    fit = ("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4, "--overwrite", "--topics")
    run(*fit, 3)
    with monkeypatch.context() as patch:
        patch.setattr(folder, dies_in or "write_results", die)
        assert run(*fit, 2)[0] == 137
    n_topics = load(tmp_path / "model.opinionlab").n_topics
    tables = list(tmp_path.glob("topics.csv"))
    assert run("predict", tmp_path, reviews)[0] == 0
    assert [len(pd.read_csv(table)) for table in tables] == [3] * (n_topics == 3)
    assert run("resume", tmp_path)[0] == 0
    assert load(tmp_path).n_topics == len(pd.read_csv(tmp_path / "topics.csv")) == 2


def test_the_model_in_a_folder_can_be_shared(run, reviews, tmp_path):
    run("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4)
    shared = load(tmp_path / "model.opinionlab")
    assert (shared.run_, "reviews.csv" in str(shared.notes)) == (None, False)
    assert run("resume", tmp_path, "--sweeps", 6)[0] == 0
    assert "resumed to n_sweeps=6" in (tmp_path / "report.html").read_text(encoding="utf-8")
    (tmp_path / "checkpoint.opinionlab").unlink()
    assert run("predict", tmp_path, reviews)[0] == 0
    assert "training data" in run("resume", tmp_path)[2]


def test_shuffled_labels_get_no_claim_of_skill_anywhere(run, hotels, tmp_path):
    shuffled = np.random.default_rng(0).permutation(hotels["score"])
    said = {}
    for name, scores in {"real": hotels["score"], "shuffled": shuffled}.items():
        hotels.assign(score=scores).to_csv(file := tmp_path / f"{name}.csv", index=False)
        said[name] = "".join(run("fit", "ljst", file, "--out", tmp_path / name)[1:])
        said[name] += (tmp_path / name / "report.html").read_text(encoding="utf-8")
        assert ("the mean" in run("predict", tmp_path / name, file)[2]) is (name == "shuffled")
    for claim in ("better than the mean", "<th>very positive</th>"):
        assert claim in said["real"]
        assert claim not in said["shuffled"]
    assert "relied on" not in said["shuffled"]


def test_our_warnings_are_said_once_as_sentences(run, tmp_path):
    texts = [f"die Lieferung war schnell und das Kabel ist {n} Meter lang w{n}x" for n in range(40)]
    pd.DataFrame({"text": texts, "score": np.arange(40) % 5}).to_csv(tmp_path / "de.csv")
    stderr = run("evaluate", "ljst", tmp_path / "de.csv", "--splits", 2, "--set", "n_sweeps=4")[2]
    assert stderr.count("\nThe built-in English lexicon was left out") == 1


def test_resume_never_replaces_a_newer_model_by_a_stale_checkpoint(run, reviews, tmp_path):
    run("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4)
    load(tmp_path).resume(8).save(tmp_path)
    assert "training data" in run("resume", tmp_path)[2]
    assert load(tmp_path).n_sweeps_done_ == 8


def test_the_only_file_that_resumes_outlives_a_failed_checkpoint(
    run, reviews, tmp_path, monkeypatch
):
    def write(path, *arguments, write=archive.write, **options):
        if path.name == "checkpoint.opinionlab":
            raise OSError(28, "No space left on device")
        write(path, *arguments, **options)

    run("fit", "ljst", reviews, "--out", tmp_path, "--sweeps", 4)
    (tmp_path / "checkpoint.opinionlab").replace(tmp_path / "model.opinionlab")  # As in format 1.
    with monkeypatch.context() as patch:
        patch.setattr(archive, "write", write)
        assert run("resume", tmp_path, "--sweeps", 6)[0] == 2
    assert (tmp_path / "report.html").exists()
    assert run("resume", tmp_path, "--sweeps", 6)[0] == 0
    assert load(tmp_path / "model.opinionlab").run_ is None


def test_tlcm_says_when_its_ratings_are_useless(run, gear, tmp_path):
    shuffled = np.random.default_rng(0).permutation(gear["score"])
    for name, scores in {"real": gear["score"], "shuffled": shuffled}.items():
        gear.assign(score=scores).to_csv(file := tmp_path / f"{name}.csv", index=False)
        said = run("fit", "tlcm", file, "--out", tmp_path / name, "--sweeps", 3)[1]
        assert " ".join(said.split()).count("better than the mean") == (name == "real")
        assert ("the mean" in run("predict", tmp_path / name, file)[2]) is (name == "shuffled")

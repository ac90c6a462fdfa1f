import io

import numpy as np
import pandas as pd
import pytest
from stays import SEEDS, stays

from opinionlab.cli import main


def fit(table, folder, capsys, *options):
    table.to_csv(folder / "stays.csv", index=False)
    (folder / "seeds.txt").write_text("\n".join(f"{n}: {', '.join(w)}" for n, w in SEEDS.items()))
    files = [folder / "stays.csv", "--out", folder / "out", "--seeds", folder / "seeds.txt"]
    with pytest.raises(SystemExit) as ending:
        main(["fit", "ljst", *map(str, files), "--topics=4", "--sweeps=20", "--chains=2", *options])
    return ending.value.code, *capsys.readouterr()


@pytest.fixture(scope="module")
def table():
    days = pd.date_range("2024-01-01", periods=900).strftime("%Y-%m-%d")
    return stays(900, 2)[["text", "score", "hotel"]].assign(day=days)


def test_the_report_opens_with_what_was_planted(table, tmp_path, capsys):
    status, printed, _ = fit(table, tmp_path, capsys, "--by", "Hotel", "--date", "day")
    sections = {part.partition("\n")[0]: part for part in printed.split("\n\n")}
    assert status == 0
    assert "complain of `staff` rate" in sections["What moves the rating"].splitlines()[1]
    assert "In `west`, `staff` scores" in sections["By hotel"]
    assert "No difference is beyond chance" in sections["By day"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.index("Findings</h2>") < page.index("Quality</h2>") < page.index("Data</h2>")

    def written(name):
        return pd.read_csv(tmp_path / "out" / f"{name}.csv", index_col=0)

    by_text = written("text_topics")
    by_hotel = written("sentiment_by_group").query("topic == 'food'")
    assert by_text.index.tolist() == list(range(2, 902))
    np.testing.assert_allclose(by_text.filter(like="share_").sum(axis=1), 1)
    means = by_text["score_food"].groupby(table["hotel"].to_numpy()).mean()
    np.testing.assert_allclose(by_hotel["score"], means)
    assert written("sentiment_by_group_and_date")["day"].nunique() == 10  # Quarters.
    quality = written("quality")
    assert quality["texts"]["all"] == quality["texts"].drop("all").sum()
    assert quality.loc["all", ["model_rmse", "ridge_rmse"]].between(0.4, 0.65).all()  # The noise.


def test_groups_that_are_too_small_are_not_called_alike(table, tmp_path, capsys):
    printed = fit(table[:400], tmp_path, capsys, "--by", "day", "--sweeps", "20")[1]
    assert "By day\nNothing was compared" in printed


def test_the_report_of_shuffled_ratings_claims_nothing(table, tmp_path, capsys):
    shuffled = table.assign(score=np.random.default_rng(0).permutation(table["score"]))
    _, printed, _ = fit(shuffled, tmp_path, capsys, "--by", "hotel")
    assert "no praise or complaint can be told apart" in printed
    assert "No topic goes with a higher or lower rating" in printed
    assert 'class="card"' not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "town"], "'hotel', 'day'"),
        (["--date", "hotel"], "in row 2"),
        (["--freq=Y"], "--date"),
    ],
)
def test_bad_groups_stop_the_command_before_the_fit(table, tmp_path, capsys, options, message):
    status, _, said = fit(table, tmp_path, capsys, *options)
    assert (status, message in said) == (2, True)
    assert not (tmp_path / "out").exists()


def test_predict_reads_a_newcomers_history(tlcm, gear, tmp_path, capsys):
    history = gear[:5].assign(user="new", score=2.0)
    tlcm.save(tmp_path)
    history.to_csv(tmp_path / "old.csv", index=False)
    history[["user", "item"]].to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(SystemExit):
        main(["predict", str(tmp_path), str(tmp_path / "new.csv"), f"--history={tmp_path}/old.csv"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(printed["prediction"], tlcm.predict(history, history))
    assert printed["user_offset"].max() < -0.5

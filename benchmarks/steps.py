"""The time of every step around the kernels, and the time and memory at scale. Linux only."""

import cProfile
import pstats
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.tables import write_table
from benchmarks.timing import seconds
from opinionlab import LJST, TLCM, load, read_reviews
from opinionlab.analysis.measures import h_score
from opinionlab.corpus.biterms import biterms
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.tokens import tokenize
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.models.examples import gear_reviews, hotel_reviews
from opinionlab.report.folder import write_results

FIT_AND_MEASURE = """
import re, sys, time, opinionlab
began = time.perf_counter()
opinionlab.{}.fit(opinionlab.read_reviews(sys.argv[1]))
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - began, peak)
"""
PARTS_OF_A_FIT = {
    "step_together": "the sweeps",
    "log_joint": "the trace of the log joint",
    "tally": "counting, for the kept sums and the priors",
    "search": "the search",
    "calibrate": "calibration",
    "tokenize": "tokenising",
}


def python(*arguments: object) -> str:
    """What a new interpreter prints."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True
    ).stdout


def steps(path: Path, folder: Path) -> dict[str, float]:
    """The seconds of each step on one file, with the defaults."""
    table, ljst, tlcm = read_reviews(path), LJST(), TLCM()
    tokens, command = tokenize(table["text"]), ("-m", "opinionlab")
    work: dict[str, Callable[[], object]] = {
        "read_reviews": lambda: read_reviews(path),
        "tokenise": lambda: tokenize(table["text"], negation=True, symbols=True),
        "biterms, window 3": lambda: biterms(Documents(tokens.words, tokens.starts), 3),
        "LJST: fit": lambda: ljst.fit(table),
        "LJST: predict": lambda: ljst.predict(table),
        "LJST: alignment": ljst.alignment,
        "LJST: coherence": lambda: ljst.coherence(table),
        "LJST: topic shares and H-score": lambda: h_score(ljst.transform(table)),
        "LJST: save": lambda: ljst.save(folder),
        "LJST: load": lambda: load(folder),
        "LJST: report": lambda: write_results(ljst, table, folder),
        "TLCM: preparation, start and halves": lambda: TLCM(
            sigma=1, max_iter=1, early_stopping=False
        ).fit(table),
        "TLCM: fit": lambda: tlcm.fit(table),
        "TLCM: report": lambda: write_results(tlcm, table, folder),
        "TLCM: CNN": lambda: tlcm.fit_head("cnn"),
        "`opinionlab fit ljst`": lambda: python(
            *command, "fit", "ljst", path, "--out", folder, "--overwrite"
        ),
        "`opinionlab predict`": lambda: python(*command, "predict", folder, path),
        "`opinionlab fit tlcm`": lambda: python(
            *command, "fit", "tlcm", path, "--out", folder, "--overwrite"
        ),
    }
    return {name: seconds(step) for name, step in work.items()}


def profile(n_chains: int) -> pd.Series:
    """Where a fit of 300 sweeps spends its time, on one core."""
    table = data.table("stf_50k")
    with cProfile.Profile() as profiler:
        LJST(n_chains=n_chains, n_sweeps=300, n_jobs=1).fit(table)
    found, shares = pstats.Stats(profiler).stats, {}
    total = max(entry[3] for entry in found.values())
    for name, label in PARTS_OF_A_FIT.items():
        shares[label] = max(entry[3] for at, entry in found.items() if at[2] == name) / total
    return pd.Series(shares | {"the rest": 1 - sum(shares.values())}).rename_axis("part")


class Staying:
    """In place of a generator: numbers so small that a unit keeps its cell."""

    def random(self, out: np.ndarray) -> np.ndarray:
        """Fill `out`."""
        out[:] = 1e-4
        return out


def kernel_profile() -> pd.DataFrame:
    """What a token costs in a sweep: its random number, weighing its cells, and moving it."""
    rows, gibbs, rng = [], CollapsedGibbs(), np.random.default_rng(0)
    for size in ((10, 3), (20, 10), (50, 20)):
        model = LJST(*size, n_sweeps=1, n_chains=1, lexicon=None, calibrate=False)
        problem = model.fit(data.table("stf_50k")).problem_
        state = gibbs.init(problem, rng)
        for _ in range(100):
            before = state.nodes.copy()
            gibbs.step(problem, state, rng)
        row = {"T × S": "{} × {}".format(*size), "share that moves": np.mean(before != state.nodes)}
        parts = {
            "whole, ns": partial(gibbs.step, problem, state, rng),
            "random number": partial(rng.random, out=np.empty(len(before))),
            "weighing": partial(gibbs.step, problem, state, Staying()),
        }
        row |= {
            name: 1e9 * np.median([seconds(part) for _ in range(9)]) / len(before)
            for name, part in parts.items()
        }
        rows.append(row | {"moving": row["whole, ns"] - row["random number"] - row["weighing"]})
    return pd.DataFrame(rows)


def scale(folder: Path) -> pd.DataFrame:
    """Reading and fitting simulated corpora, each in a new process."""
    rows = []
    for part in (10, 1):
        sizes = (size // part for size in (333_274, 38_583, 18_534))
        jobs = {
            "LJST(n_sweeps=20)": hotel_reviews(10**6 // part, n_rare_words=30_000).table,
            "TLCM(max_iter=5, language=None)": gear_reviews(
                *sizes, mean_length=45, n_rare_words=3000
            ).table,
        }
        for model, table in jobs.items():
            table.to_csv(folder / "large.csv", index=False)
            time, peak = map(
                float, python("-c", FIT_AND_MEASURE.format(model), folder / "large.csv").split()
            )
            rows.append(
                {
                    "model": f"`{model}`",
                    "reviews": len(table),
                    "seconds": time,
                    "peak GB": peak * 1024 / 1e9,
                }
            )
    return pd.DataFrame(rows).sort_values("model", kind="stable")


def main() -> None:
    """Measure, and write the tables."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.table("All_Beauty").filter(["text", "score", "user", "item"]).drop_duplicates("text")[
            :300
        ].to_csv(folder / "small.csv")
        steps(folder / "small.csv", folder)  # Imports and compiled kernels are loaded here.
        files = {
            "300 short reviews": folder / "small.csv",
            "10,261 long reviews": data.path("Musical_Instruments"),
        }
        table = pd.DataFrame({label: steps(path, folder) for label, path in files.items()})
        fixed = {
            "`import opinionlab`": ("-c", "import opinionlab"),
            "`opinionlab --help`": ("-m", "opinionlab", "--help"),
            "`opinionlab validate`": ("-m", "opinionlab", "validate"),
        }
        note = "; ".join(
            f"{label} takes {seconds(lambda a=a: python(*a)):.3g} s" for label, a in fixed.items()
        )
        write_table("performance.md", "steps", table.rename_axis("seconds"), f"{note}.")
        write_table("performance.md", "kernel", kernel_profile())
        profiles = {"one chain": profile(1), "eight chains": profile(8)}
        write_table("performance.md", "profile", pd.DataFrame(profiles))
        write_table("performance.md", "scale", scale(folder))


if __name__ == "__main__":
    main()

"""A chain's cost through `fit`, beside tomotopy, MALLET and bitermplus. It takes ten minutes.

MALLET is left out unless its `mallet` command is on the path; conda-forge has it.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed_topics import PLAIN, corpus, lda
from benchmarks.tables import hardware, write_table
from benchmarks.timing import one_core, seconds
from opinionlab import LJST, BiLJST

# For each T × S: the sweeps, which are halved on a large corpus, and the goal for eight chains.
SIZES = {(10, 3): (400, 4), (10, 5): (400, 4), (20, 10): (160, 3), (50, 20): (60, 2.5)}
LARGE, BITERM_SWEEPS = 500_000, 200


def ours(kind: type, table: pd.DataFrame, size: tuple, n_sweeps: int, n_chains: int) -> float:
    """Seconds a chain, for the whole call."""
    model = kind(*size, **PLAIN | {"n_chains": n_chains, "n_sweeps": 10, "thin": 5})
    model.fit(table["tokens"][:100], table["score"][:100])  # Loads the kernels.
    fit = partial(model.set_params(n_sweeps=n_sweeps).fit, table["tokens"], table["score"])
    return seconds(fit) / n_chains


def mallet(table: pd.DataFrame, k: int, n_sweeps: int) -> float:
    """Seconds for its sweeps alone: starting Java and loading the corpus are taken off."""
    if not shutil.which("mallet"):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        texts, loaded = Path(folder, "texts"), Path(folder, "loaded")
        lines = (f"{n} x {' '.join(words)}\n" for n, words in enumerate(table["tokens"]))
        texts.write_text("".join(lines), encoding="utf-8")

        def command(name: str, options: str, *paths: object) -> None:
            subprocess.run(
                ["mallet", name, *options.split(), *paths], check=True, capture_output=True
            )

        reading = r"--keep-sequence --preserve-case --token-regex \S+"
        command("import-file", reading, "--input", texts, "--output", loaded)
        settings = f"--num-topics {k} --alpha {k / 10} --beta 0.01 --show-topics-interval 0"
        whole, start = (
            seconds(
                partial(command, "train-topics", f"{settings} --num-iterations {n} --input", loaded)
            )
            for n in (n_sweeps, 0)
        )
    return whole - start


def token_row(name: str, size: tuple[int, int]) -> dict:
    """LJST beside LDA with as many topics as it has cells."""
    table, k, (n_sweeps, goal) = corpus(name), size[0] * size[1], SIZES[size]
    n_tokens = table["tokens"].map(len).sum()
    n_sweeps //= 1 + (n_tokens > LARGE)
    times = {
        "tomotopy": seconds(partial(lda(table["tokens"], k).train, n_sweeps, workers=1)),
        "MALLET": mallet(table, k, n_sweeps),
    }
    return _row(LJST, name, size, n_sweeps, n_tokens, times, goal)


def biterm_row(name: str, size: tuple[int, int]) -> dict:
    """Bi-LJST beside the biterm topic model, whose time to set up is taken off."""
    import bitermplus

    table = corpus(name)
    problem = BiLJST(*size, n_sweeps=1, **PLAIN).fit(table["tokens"], table["score"]).problem_
    pairs = [part.tolist() for part in np.split(problem.words, problem.doc_starts[1:-1])]
    counts = bitermplus.get_words_freqs([" ".join(f"w{w}" for w in problem.words.ravel())])[:2]
    whole, start = (
        seconds(partial(bitermplus.BTM(*counts, T=problem.n_cells, seed=1).fit, pairs, n, False))
        for n in (1 + BITERM_SWEEPS, 1)
    )
    times = {"bitermplus": whole - start}
    return _row(BiLJST, name, size, BITERM_SWEEPS, len(problem.words), times, 15)


def _row(
    kind: type, name: str, size: tuple, n_sweeps: int, n_units: int, peers: dict, goal: float
) -> dict:
    one, eight = (ours(kind, corpus(name), size, n_sweeps, n_chains) for n_chains in (1, 8))
    best, times = np.nanmin([*peers.values()]), peers | {"one chain": one, "of eight": eight}
    row = {"corpus": name, "T × S": "{} × {}".format(*size), "sweeps": n_sweeps}
    row |= {label: 1e9 * time / n_sweeps / n_units for label, time in times.items()}
    print(row := row | {"ratio, one": best / one, "ratio, eight": best / eight, "goal": goal})
    return row


def main() -> None:
    """Measure, and write the tables."""
    with one_core():
        tokens = [
            token_row(name, size) for name in ("stf_50k", "yelp", "simulated") for size in SIZES
        ]
        biterms = [biterm_row("stf_50k", size) for size in ((10, 3), (10, 5))]
    write_table("performance.md", "chains", pd.DataFrame(tokens), hardware())
    write_table("performance.md", "biterms", pd.DataFrame(biterms))


if __name__ == "__main__":
    main()

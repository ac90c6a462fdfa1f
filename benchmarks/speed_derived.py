"""Derived samplers beside tomotopy and the hand-written methods, and the time to read a program."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpyro import plate, sample
from numpyro.distributions import Categorical, Dirichlet

from benchmarks import data, speed_topics
from benchmarks.speed_topics import TIMED_SWEEPS, WARM_SWEEPS
from benchmarks.tables import hardware, write_table
from benchmarks.timing import alternate, one_core, row, seconds
from opinionlab import LJST, TLCM, derive
from opinionlab.estimators.programs import program_of
from opinionlab.inference.derived.methods import Blocked, Cvb0, Em, Gibbs
from opinionlab.inference.ljst import blocked, cvb0, map_em
from opinionlab.inference.tlcm import gibbs

N_TOPICS, SIZE, MILLION = 30, (10, 3), 1_000_000


def lda_program(documents: pd.Series) -> Callable[[], None]:
    """LDA with the priors that tomotopy is given."""
    tokens = documents.reset_index(drop=True).explode()
    docs, (words, vocabulary) = tokens.index.to_numpy(), pd.factorize(tokens)

    def lda() -> None:
        with plate("topics", N_TOPICS):
            phi = sample("phi", Dirichlet(np.full(len(vocabulary), 0.01)))
        with plate("docs", len(documents)):
            theta = sample("theta", Dirichlet(np.full(N_TOPICS, 0.1)))
        with plate("tokens", len(words)):
            z = sample("z", Categorical(theta[docs]))
            sample("w", Categorical(phi[z]), obs=words)

    return lda


def warm_sweeps(
    method: Any, problem: Any, *start: Any, n_warm: int = WARM_SWEEPS
) -> Callable[[], None]:
    """A function that makes `TIMED_SWEEPS` more steps of a warm chain."""
    rng = np.random.default_rng(0)
    state = method.init(problem, *start, rng)

    def sweeps(n_sweeps: int = TIMED_SWEEPS) -> None:
        nonlocal state
        for _ in range(n_sweeps):
            state = method.step(problem, state, rng)

    sweeps(n_warm)
    return sweeps


def sweeps(name: str) -> Iterator[dict]:
    """Derived LDA beside tomotopy's, and derived LJST beside its hand-written kernel."""
    table = speed_topics.corpus(name)
    unit = 1e9 / TIMED_SWEEPS / table["tokens"].map(len).sum()
    peer = speed_topics.lda(table["tokens"], N_TOPICS)
    peer.train(WARM_SWEEPS, workers=1)
    ours = warm_sweeps(Gibbs(), derive(lda_program(table["tokens"])).problem)
    times = alternate(ours, lambda: peer.train(TIMED_SWEEPS, workers=1), 3) * unit
    yield row(f"Derived LDA sweep, {N_TOPICS} topics, {name}", "tomotopy", times, "ns a token", 1)

    by_hand, problem = speed_topics.our_sweeps(LJST, table, SIZE)
    times = alternate(warm_sweeps(Gibbs(), derive(program_of(problem)).problem), by_hand, 3)
    times *= 1e9 / TIMED_SWEEPS / len(problem.words)
    yield row(f"Derived LJST sweep, 10×3, {name}", "hand-written", times, "ns a token", 0.4)


def other_methods() -> Iterator[dict]:
    """Each derived method beside the hand-written one of its kind."""
    table = speed_topics.corpus("stf_50k")
    topics = LJST(*SIZE, n_sweeps=1, **speed_topics.PLAIN).fit(table["tokens"], table["score"])
    maps = TLCM(max_iter=1, n_starts=1).fit(data.table("Musical_Instruments")[:1000])
    pairs = {
        "LJST blocked Gibbs": (topics.problem_, Blocked(), blocked),
        "LJST CVB0": (topics.problem_, Cvb0(), cvb0),
        "LJST EM": (topics.problem_, Em(), map_em),
        "TLCM Gibbs, 1,000 reviews": (maps.problem_, Gibbs(), gibbs),
    }
    for work, (problem, derived, by_hand) in pairs.items():
        start = [maps.result_.params] if by_hand is gibbs else []
        ours = warm_sweeps(derived, derive(program_of(problem)).problem, n_warm=0)
        times = alternate(ours, warm_sweeps(by_hand, problem, *start, n_warm=0), 1)
        yield row(
            f"Derived {work}", "hand-written", times * 1e3 / TIMED_SWEEPS, "ms a step", np.nan
        )


def reading() -> str:
    """How long LDA on a million tokens takes to be read and laid out for its first sweep."""
    words = np.random.default_rng(0).zipf(1.2, (MILLION // 100, 100)) % 30_000
    program = lda_program(pd.Series(list(words)))
    return f"A million tokens are read in {seconds(lambda: derive(program).problem.visits):.1f} s."


def main() -> None:
    """Measure, and write the table."""
    with one_core():
        rows = [line for name in ("stf_50k", "yelp", "simulated") for line in sweeps(name)]
        rows += other_methods()
        write_table("performance.md", "derived", pd.DataFrame(rows), f"{hardware()} {reading()}")


if __name__ == "__main__":
    main()

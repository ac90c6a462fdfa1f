"""The tables of docs/our-checks.md and docs/errata.md. It takes about half an hour."""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import data
from benchmarks.tables import write_table
from opinionlab import BiLJST
from opinionlab.estimators.checking import maps, topics
from opinionlab.estimators.registry import PAPERS_MODELS
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.validation.checks.result import FALSE_ALARM_RATE
from opinionlab.validation.errata import ljst_equations
from opinionlab.validation.errata.verdicts import errata_table
from opinionlab.validation.ladder.faults import fault_table, planted_faults
from opinionlab.validation.ladder.plan import rungs
from opinionlab.validation.ladder.sizes import MapSize, TopicSize

N_SEEDS, N_SWEEP_SEEDS = 20, 100


def eq25_in_practice() -> pd.DataFrame:
    """The total variation between Eq. 25 and the exact conditional, in real fits."""
    rows = []
    for n_texts in (30, 300, 3000):
        problem = BiLJST(n_chains=1, n_sweeps=1).fit(data.table("yelp50")[:n_texts]).problem_
        gibbs, rng, gaps = CollapsedGibbs(), np.random.default_rng(0), []
        state = gibbs.init(problem, rng)
        for _ in range(200):
            gibbs.step(problem, state, rng)
        for unit in rng.integers(len(problem.words), size=500):
            urns = ljst_equations.urns(problem, gibbs.export(state)["cells"], unit)
            printed = ljst_equations.eq25_as_printed(urns)
            exact = ljst_equations.eq25_corrected(urns)
            gaps.append(np.abs(printed / printed.sum() - exact / exact.sum()).sum() / 2)
        rows.append(
            {"biterms": len(problem.words), "median": np.median(gaps), "mean": np.mean(gaps)}
        )
    return pd.DataFrame(rows)


def on_correct_code() -> pd.DataFrame:
    """Every quick toy check, and the slow ones of LJST's dense kernel, on consecutive seeds."""
    planned = [
        rung
        for model in PAPERS_MODELS
        for rung in rungs(model)
        if rung.quick or (model, rung.code) == ("ljst", "Gibbs, dense")
        if not rung.name.endswith("at size")
    ]
    rate, results = FALSE_ALARM_RATE / sum(rung.by_chance for rung in planned), {}
    for seed in range(N_SEEDS):
        for rung, rng in zip(planned, np.random.default_rng(seed).spawn(len(planned)), strict=True):
            results.setdefault(rung.name if rung.by_chance else "without chance", []).append(
                rung.run(rate, rng)
            )
    rows, rng = {}, np.random.default_rng(0)
    for name, found in results.items():
        rows[name] = {"runs": len(found), "passed": sum(result.passed for result in found)}
        if p_values := [p for result in found for p in result.p_values]:
            independent = [rng.choice(result.p_values) for result in found]
            rows[name] |= {
                f"p below {cut}": np.mean(np.less(p_values, cut)) for cut in (0.01, 0.1, 0.5)
            }
            rows[name]["KS test"] = stats.kstest(independent, "uniform").pvalue
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="check"))


def draws_on_correct_code() -> pd.DataFrame:
    """How often the test of whole sweeps would raise an alarm, at rates far above the real one."""
    planned = {
        "LJST, dense": (topics.check_sweeps, TopicSize("ljst", 10, 5, 4000, n_draws=4000)),
        "Bi-LJST, dense": (topics.check_sweeps, TopicSize("bi-ljst", 10, 3, 4000, n_draws=12_000)),
        "TSM, sparse": (topics.check_sweeps, TopicSize("tsm", 10, 3, 400, n_draws=4000)),
        "TLCM": (maps.check_sweeps, MapSize((1, 3), (2, 1), 4000, 500)),
        "TLCM, in two blocks": (maps.check_sweeps, MapSize((3, 3), (2, 2), 500, 100)),
    }
    rows = []
    for name, (check, size) in planned.items():
        subject, rngs = size.build(), map(np.random.default_rng, range(1, N_SWEEP_SEEDS + 1))
        p_values = np.array([check(subject, 0, rng).p_value for rng in rngs])
        alarms = {f"alarms at {rate}": np.sum(p_values < rate) for rate in (0.5, 0.1, 0.01)}
        rows.append({"kernel": name, "runs": len(p_values)} | alarms)
    return pd.DataFrame(rows)


def main() -> None:
    """Measure, and write the tables."""
    write_table("errata.md", "errata", errata_table())
    write_table("errata.md", "practice", eq25_in_practice())
    write_table("our-checks.md", "faults", fault_table(planted_faults()))
    write_table("our-checks.md", "seeds", on_correct_code())
    write_table("our-checks.md", "draws", draws_on_correct_code())


if __name__ == "__main__":
    main()

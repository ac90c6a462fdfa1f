"""Which checks each model gets, and running them within one false-alarm rate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from opinionlab.estimators.checking.report import Check, as_row
from opinionlab.estimators.registry import MAPS, PAPERS_MODELS, entry
from opinionlab.inference.ljst import blocked, gibbs_dense, gibbs_lanes
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.gibbs_team import TeamGibbs
from opinionlab.inference.tlcm import accelerated_em
from opinionlab.validation.checks.result import FALSE_ALARM_RATE, Result
from opinionlab.validation.ladder import exact, optimisers, parts, sizes, statistical
from opinionlab.validation.ladder.corpora import mild, sharp, without_priors
from opinionlab.validation.ladder.subjects import TlcmEm, TlcmSampler, TopicSampler
lazy from opinionlab.validation.ladder.twins import check_twin


class Rung(NamedTuple):
    """One check of one piece of code.

    Attributes:
        check: takes the subject, a false-alarm rate if `by_chance`, and a generator.
        quick: whether it runs without `full`.
    """

    code: str
    name: str
    check: Callable[..., Result]
    subject: Any
    by_chance: bool = False
    quick: bool = True

    def run(self, rate: float, rng: np.random.Generator) -> Result:
        """The verdict."""
        return self.check(self.subject, *[rate] * self.by_chance, rng)


def validate(
    models: str | Sequence[str] = PAPERS_MODELS,
    *,
    full: bool = False,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """Check the production code against the declarations, a row for each check.

    The checks that involve chance share a false-alarm rate of 1e-4. `full` adds the slow ones.
    """
    models = [models] if isinstance(models, str) else models
    planned = [(model, rung) for model in models for rung in rungs(model) if full or rung.quick]
    rate = FALSE_ALARM_RATE / max(sum(rung.by_chance for _, rung in planned), 1)
    rows = []
    for (model, rung), rng in zip(
        planned, np.random.default_rng(seed).spawn(len(planned)), strict=True
    ):
        result = rung.run(rate, rng)
        rows.append({"model": model} | as_row(rung.code, rung.name, result))
        if progress:
            progress(len(rows), len(planned))
    return pd.DataFrame(rows).astype({"p_value": float})


def rungs(model: str) -> list[Rung]:
    """All the checks of one model."""
    found = list(_tlcm_rungs() if entry(model).family is MAPS else _topic_rungs(model))
    if entry(model).has_twin and find_spec("pyro"):
        found.append(Rung("declaration", "equal in Pyro", check_twin, sharp(model)))
    found += sized_rungs(sizes.checks(model))
    for check, quick in sizes.lane_checks(model) if entry(model).family is not MAPS else ():
        found += [rung._replace(quick=quick) for rung in sized_rungs([check])]
    return found


def sized_rungs(checks: Iterable[Check]) -> Iterator[Rung]:
    """The checks of a fit, as rungs."""
    for code, name, check, subject, by_chance in checks:
        yield Rung(code, f"{name}, at size", check, subject, by_chance)


def sampler_rungs(code: str, on_mild: Any, on_sharp: Any) -> Iterator[Rung]:
    """The ladder of a collapsed sampler, given on the two corpora."""
    yield Rung(code, "conditional", exact.check_weights, on_mild)
    yield Rung(code, "conditional, β = 0.01", exact.check_weights, on_sharp)
    if isinstance(on_mild, TopicSampler):
        yield Rung(code, "draw", exact.check_draw, on_mild)
    yield Rung(code, "transition matrix", exact.check_transition, on_mild, quick=False)
    yield from _chain_rungs(code, on_mild, quick=True)


def em_rungs(code: str, em: Any) -> Iterator[Rung]:
    """The ladder of plain EM."""
    yield Rung(code, "likelihood", optimisers.check_likelihood, em)
    yield Rung(code, "E-step", optimisers.check_e_step, em)
    yield Rung(code, "M-step", optimisers.check_m_step, em)
    yield from _ascent_rungs(code, em)


def _chain_rungs(code: str, sampler: Any, quick: bool) -> Iterator[Rung]:
    simulated = statistical.check_by_simulation
    yield Rung(code, "invariance, convergence", statistical.check_sweep, sampler, True, quick)
    yield Rung(code, "Geweke", partial(simulated, "geweke"), sampler, True, False)
    yield Rung(code, "calibration", partial(simulated, "calibration"), sampler, True, False)
    yield Rung(code, "agrees with NUTS", statistical.check_nuts, sampler, True, False)


def _ascent_rungs(code: str, em: Any) -> Iterator[Rung]:
    yield Rung(code, "never falls", optimisers.check_rising, em)
    yield Rung(code, "KKT", optimisers.check_kkt, em, quick=False)
    yield Rung(code, "no better by ascent", optimisers.check_ascent, em, quick=False)


def _topic_rungs(model: str) -> Iterator[Rung]:
    yield Rung("log joint", "joint", exact.check_joint, TopicSampler(mild(model)))
    yield Rung("log joint", "joint, β = 0.01", exact.check_joint, TopicSampler(sharp(model)))
    sparse, dense = CollapsedGibbs("sparse"), CollapsedGibbs("dense")
    for gibbs in (sparse, dense) if gibbs_dense.takes(mild(model)) else (sparse,):
        samplers = (TopicSampler(problem, gibbs) for problem in (mild(model), sharp(model)))
        yield from sampler_rungs(f"Gibbs, {gibbs.kernel}", *samplers)
    if gibbs_lanes.takes(mild(model)):
        yield from _lane_rungs(model)
    if model in PAPERS_MODELS:
        yield from _chain_rungs("blocked Gibbs", TopicSampler(mild(model), blocked), quick=False)
    yield Rung("MAP-EM", "M-step", parts.check_map_em, sharp(model))
    yield Rung("CVB0", "conditional", parts.check_cvb0, sharp(model))
    yield Rung("Minka's updates", "zero gradient", parts.check_minka, sharp(model))
    yield Rung("fold-in", "shares, evidence", parts.check_fold_in, mild(model), True)
    if model == "ljst":  # Every topic model has the same.
        yield Rung("passages", "posterior", parts.check_passages, np.array([1, 0.1, 0.6, 1, 0.3]))


def _lane_rungs(model: str) -> Iterator[Rung]:
    """What is exact is checked in double precision, and what is drawn in single, as in a fit."""
    double = (TopicSampler(corpus(model), TeamGibbs(np.float64)) for corpus in (mild, sharp))
    for rung in sampler_rungs("Gibbs in lanes, double precision", *double):
        if not rung.by_chance:
            yield rung._replace(quick=rung.name == "conditional")
    single = TopicSampler(mild(model), TeamGibbs())
    yield Rung("Gibbs in lanes", "error of a draw", exact.check_draw_error, single, quick=False)
    yield from _chain_rungs("Gibbs in lanes", single, quick=False)


def _tlcm_rungs() -> Iterator[Rung]:
    for name, problem in (("EM", without_priors()), ("EM with priors", sharp("tlcm"))):
        yield from em_rungs(name, TlcmEm(problem))
        yield from _ascent_rungs(f"accelerated {name}", TlcmEm(problem, accelerated_em))
    yield Rung("log joint", "joint, β = 0.01", exact.check_joint, TlcmSampler(sharp("tlcm")))
    yield from sampler_rungs("Gibbs", TlcmSampler(mild("tlcm")), TlcmSampler(sharp("tlcm")))
    yield Rung("Eqs. 20–22", "posterior", parts.check_new_user, sharp("tlcm"))
    yield Rung("fold-in", "EM steps", parts.check_fold_in_em, sharp("tlcm"))

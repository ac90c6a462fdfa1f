"""The checks of a sentiment-topic fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opinionlab.analysis.verdict import Counterexample, Result
from opinionlab.estimators.checking.draws import MAX_SWEEPS, check_draws, n_sweeps_for
from opinionlab.estimators.checking.reading import Reading, Sites, Stretch
from opinionlab.estimators.checking.report import Check, compare
from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import cvb0, gibbs_dense, gibbs_lanes, joint, map_em, uncollapsed
from opinionlab.inference.ljst.gibbs_team import TeamGibbs
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.topics_first import State, TopicsFirst, topics_alone

N_CONDITIONALS = 200


@dataclass(frozen=True)
class Stage:
    """The sampler of a fit to `whole`, held in one of its two stages and spoken to as Gibbs is."""

    whole: Problem
    in_lanes: bool = False
    topics_alone: bool = False

    def restore(self, problem: Problem, kept: dict[str, Ints]) -> State:
        """The state with these cells."""
        n_left = (MAX_SWEEPS + 1) * self.topics_alone
        return self._method.restore(self.whole, {**kept, "n_left": n_left})

    def step(self, problem: Problem, state: State, rng: np.random.Generator) -> State:
        """One sweep."""
        return self._method.step(self.whole, state, rng)

    def step_together(self, problem: Problem, states: list[State], rngs: list) -> list[State]:
        """One sweep of a team."""
        return self._method.step_together(self.whole, states, rngs)

    def export(self, state: State) -> dict[str, Ints]:
        """The cells."""
        return self._method.export(state)

    def weights(self, problem: Problem, state: State, unit: int) -> Floats:
        """[topic, sentiment] the weights from which the kernel draws a unit."""
        return state.sampler.weights(state.stage, state.inner, unit)

    @property
    def _method(self) -> TopicsFirst:
        return TopicsFirst(0, self.in_lanes)


@dataclass(frozen=True, eq=False)
class Subject:
    """A state of a problem, and the sampler to go on from it.

    Attributes:
        cells: [unit].
        n_draws: the sweeps that are checked make at least so many, unless the corpus is tiny.
    """

    problem: Problem
    cells: Ints
    sampler: Any
    n_draws: int = 1_000_000

    @cached_property
    def reading(self) -> Reading:
        """Of the problem's declaration."""
        return Reading(self.problem)

    @cached_property
    def params(self) -> uncollapsed.Params:
        """The parameters' means, given the cells."""
        return uncollapsed.means(self.problem, uncollapsed.count(self.problem, self.cells))

    @property
    def scope(self) -> str:
        """Its size, in words."""
        return f"{len(self.cells):,} units in {self.problem.n_cells:,} cells"

    def sites(self, cells: Ints) -> Sites:
        """[unit] cells as the declaration's state."""
        topics, sentiments = np.divmod(cells, self.problem.n_sentiments)
        return {"topic": topics, "sentiment": sentiments}

    def as_declared(self, weights: Floats) -> Floats:
        """[..., topic, sentiment] weights as laws, with their axes in program order."""
        laws = weights / weights.sum(axis=(-2, -1), keepdims=True)
        return laws.swapaxes(-2, -1) if self.problem.structure == "jst" else laws

    def topics_alone(self) -> Subject:
        """The same topics, in the stage of Gibbs' warm-up that ignores sentiment."""
        stage = replace(self.sampler, topics_alone=True)
        topics = self.cells // self.problem.n_sentiments
        return replace(self, problem=topics_alone(self.problem), cells=topics, sampler=stage)


def checks_of(model: Any) -> tuple[list[Check], str]:
    """The checks of a fit, from its best chain's last draw; and what they leave out."""
    run, cells = model.run_, model.run_.chains[model.best_chain_].record.last_cells
    problem, method = run.problem, run.method.name
    subject = Subject(problem, np.array(cells), Stage(problem, run.schedule.in_lanes))
    checks = [Check("log joint", "joint", check_joint, subject), *em_checks("MAP-EM", subject)]
    if method == "gibbs":
        stages = {"Gibbs": subject}
        if run.schedule.n_topic_sweeps:
            stages["Gibbs on topics alone"] = subject.topics_alone()
        for name, stage in stages.items():
            kernel = kernel_of(stage.problem, run.schedule.in_lanes)
            checks += (lane_checks if kernel == "lanes" else gibbs_checks)(
                f"{name}, {kernel}", stage
            )
    elif method == "blocked":
        checks.append(Check("blocked Gibbs", "draws", check_blocked, subject, True))
    elif method == "cvb0":
        checks.append(Check("CVB0", "conditional", check_cvb0, subject))
    elif method != "map-em":
        return checks, "The steps of this fit's method are no kernel of ours, and were not checked."
    return checks, ""


def kernel_of(problem: Problem, in_lanes: bool) -> str:
    """The Gibbs kernel that a problem selects."""
    if in_lanes and gibbs_lanes.takes(problem):
        return "lanes"
    return "dense" if gibbs_dense.takes(problem) else "sparse"


def gibbs_checks(code: str, subject: Any) -> list[Check]:
    """Those of a collapsed sampler."""
    return [
        Check(code, "conditional", check_conditionals, subject),
        Check(code, "draws", check_sweeps, subject, True),
    ]


def lane_checks(code: str, subject: Any) -> list[Check]:
    """Those of the lanes, in the single precision that a fit uses."""
    return [
        Check(code, "error of a draw", check_draw_error, subject),
        Check(code, "same in any lane", check_lanes_apart, subject),
        Check(code, "draws", check_sweeps, subject, True),
    ]


def em_checks(code: str, subject: Any) -> list[Check]:
    """Those of MAP-EM."""
    return [
        Check(code, "EM step", check_em_step, subject),
        Check(code, "responsibilities", check_responsibilities, subject),
    ]


def check_joint(subject: Subject, rng: np.random.Generator) -> Result:
    """The hand-written log joint equals the derived one."""
    expected = subject.reading.derivation.log_joint(subject.sites(subject.cells))
    actual = joint.log_joint(subject.problem, subject.cells)
    return compare([("The log joint", expected, actual)], subject.scope, floor=1)


def check_conditionals(subject: Subject, rng: np.random.Generator) -> Result:
    """The kernel's weights give the derived conditional."""
    pairs = _conditionals(subject, rng)
    scope = f"{len(pairs)} of {subject.scope}"
    return compare(pairs, scope, least_prior=subject.reading.least_prior)


def check_in_double(subject: Subject, rng: np.random.Generator) -> Result:
    """So do those of the lanes, when their code runs in double precision."""
    return check_conditionals(replace(subject, sampler=TeamGibbs(np.float64)), rng)


def check_draw_error(subject: Subject, rng: np.random.Generator) -> Result:
    """In single precision they are no further from it than the stated bound."""
    pairs, bound = _conditionals(subject, rng), gibbs_lanes.error_bound(subject.problem.n_cells)
    errors = [np.nan_to_num(np.abs(ours - exact).sum() / 2, nan=1) for _, exact, ours in pairs]
    (name, exact, ours), error = pairs[np.argmax(errors)], float(max(errors))
    example = Counterexample(f"{name} is {error:.2g} off.", exact, ours) if error > bound else None
    scope, remark = f"{len(pairs)} of {subject.scope}", f"The bound is {bound:.2g}."
    return Result(example is None, error, "total variation", scope, example, remark=remark)


def check_lanes_apart(subject: Subject, rng: np.random.Generator) -> Result:
    """Eight chains draw the same when each takes another lane, in a smaller team."""
    problem, sampler = subject.problem, subject.sampler
    starts = [{"cells": np.roll(subject.cells, lane)} for lane in range(LANES)]
    seeds = rng.integers(2**63, size=LANES)

    def swept(chains: list[int]) -> list[Ints]:
        states = [sampler.restore(problem, starts[chain]) for chain in chains]
        rngs = [np.random.default_rng(seeds[chain]) for chain in chains]
        return [sampler.export(s)["cells"] for s in sampler.step_together(problem, states, rngs)]

    together, apart = swept([*range(LANES)]), swept([*range(1, LANES - 1)]) + swept([LANES - 1, 0])
    names = (f"The chain from lane {lane}" for lane in (*range(1, LANES), 0))
    pairs = zip(names, together[1:] + together[:1], apart, strict=True)
    return compare(pairs, f"{LANES} chains of {subject.scope}", floor=1)


def _conditionals(subject: Subject, rng: np.random.Generator) -> list[tuple[str, Floats, Floats]]:
    """A name, the derived law and the kernel's: at both ends, and at random units."""
    problem, sampler, n_units = subject.problem, subject.sampler, len(subject.cells)
    units = np.unique([0, n_units - 1, *rng.integers(n_units, size=N_CONDITIONALS - 2)]).tolist()
    state = sampler.restore(problem, {"cells": subject.cells})
    names = (f"The conditional of unit {unit}" for unit in units)
    expected = subject.reading.conditionals(subject.sites(subject.cells), units)
    actual = (subject.as_declared(sampler.weights(problem, state, unit)) for unit in units)
    return list(zip(names, expected, actual, strict=True))


def check_sweeps(subject: Subject, rate: float, rng: np.random.Generator) -> Result:
    """Each draw of consecutive sweeps follows its conditional, as it then stood."""
    problem, sampler = subject.problem, subject.sampler

    def stretches() -> Iterator[Stretch]:
        state = sampler.restore(problem, {"cells": subject.cells})
        before = subject.sites(subject.cells)
        for _ in range(n_sweeps_for(subject.n_draws, len(subject.cells))):
            state = sampler.step(problem, state, rng)
            after = subject.sites(sampler.export(state)["cells"])
            yield from subject.reading.replay(before, after)
            before = after

    return check_draws(subject.reading, stretches(), rate, rng)


def check_blocked(subject: Subject, rate: float, rng: np.random.Generator) -> Result:
    """The cells that blocked Gibbs draws at given parameters follow their laws."""

    def stretches() -> Iterator[Stretch]:
        before = subject.sites(subject.cells)
        for _ in range(n_sweeps_for(subject.n_draws, len(subject.cells))):
            after = subject.sites(uncollapsed.draw_cells(subject.problem, subject.params, rng))
            yield from subject.reading.replay(before, after, subject.params._asdict())

    return check_draws(subject.reading, stretches(), rate, rng)


def check_em_step(subject: Subject, rng: np.random.Generator) -> Result:
    """A step of MAP-EM equals the derived one."""
    params = subject.params._asdict()
    expected = subject.reading.derivation.em_step(params, prior=True)
    actual = map_em.step(subject.problem, params)
    return compare(((name, expected[name], actual[name]) for name in params), subject.scope)


def check_responsibilities(subject: Subject, rng: np.random.Generator) -> Result:
    """Each unit's law at given parameters, which comes in blocks, equals the derived one."""
    problem, params, sites = subject.problem, subject.params._asdict(), subject.sites(subject.cells)

    def pairs() -> Iterator[tuple[str, Floats, Floats]]:
        blocks, rest = map_em.responsibilities(problem, params), np.zeros((0, problem.n_cells))
        for stretch in subject.reading.replay(sites, sites, params):
            size = len(stretch.laws)
            while len(rest) < size:
                rest = np.vstack([rest, next(blocks, np.full_like(stretch.laws, np.nan))])
            laws, rest = rest[:size].reshape(size, problem.n_topics, -1), rest[size:]
            actual = subject.as_declared(laws).reshape(size, -1)
            yield f"The laws from unit {stretch.first} on", stretch.laws, actual

    return compare(pairs(), subject.scope)


def check_cvb0(subject: Subject, rng: np.random.Generator) -> Result:
    """While all other units' cells are certain, CVB0's update of the first is its conditional."""
    problem = subject.problem
    certain = (subject.cells[:, None] == np.arange(problem.n_cells)).astype(float)
    law = cvb0.step(problem, {"responsibilities": certain})["responsibilities"][0]
    (expected,) = subject.reading.conditionals(subject.sites(subject.cells), [0])
    actual = subject.as_declared(law.reshape(problem.n_topics, -1))
    pairs, scope = [("The update of unit 0", expected, actual)], f"1 of {subject.scope}"
    return compare(pairs, scope, least_prior=subject.reading.least_prior)

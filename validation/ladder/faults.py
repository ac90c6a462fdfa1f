"""Faults of the kinds that people make, planted to show that the checks can fail."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.problem import Problem
from opinionlab.inference.tlcm.problem import Params, Reviews, normalise
from opinionlab.validation.checks.result import FALSE_ALARM_RATE
from opinionlab.validation.errata import ljst_equations, tlcm_equations
from opinionlab.validation.errata.ljst_equations import Textbook, eq23_as_printed, eq25_corrected
from opinionlab.validation.ladder import exact
from opinionlab.validation.ladder.corpora import mild, sharp, without_priors
from opinionlab.validation.ladder.plan import Rung, em_rungs, sampler_rungs
from opinionlab.validation.ladder.size_faults import size_faults
from opinionlab.validation.ladder.subjects import TlcmEm, TlcmSampler, TopicSampler


def planted_faults() -> dict[str, list[Rung]]:
    """For each fault, the ladder that its code would be put through."""
    kinds = _wrong_formulas, _wrong_sweeps, _wrong_inputs, _wrong_em, size_faults
    return dict(fault for kind in kinds for fault in kind())


def fault_table(faults: dict[str, list[Rung]], seed: int = 0) -> pd.DataFrame:
    """For each of these faults, the checks that catch it and those that miss it."""
    rng, rows = np.random.default_rng(seed), []
    for name, ladder in faults.items():
        rate = FALSE_ALARM_RATE / max(sum(rung.by_chance for rung in ladder), 1)
        passed = {rung.name: rung.run(rate, rng).passed for rung in ladder}
        lists = (
            [check for check in passed if passed[check] is verdict] for verdict in (False, True)
        )
        rows.append((name, *map("; ".join, lists)))
    return pd.DataFrame(rows, columns=["fault", "caught by", "missed by"])


def _ladder(model: str, method: Any, kind: type = TopicSampler) -> list[Rung]:
    on_mild, on_sharp = (kind(corpus(model), method) for corpus in (mild, sharp))
    return [Rung("", "joint", exact.check_joint, on_mild), *sampler_rungs("", on_mild, on_sharp)]


def _wrong_formulas() -> Iterator[tuple[str, list[Rung]]]:
    tokens: dict[str, Callable] = {
        "word count not taken out": lambda n: n._replace(first_word=n.first_word + n.own),
        "document count not taken out": lambda n: n._replace(sentiment=n.sentiment + n.own),
        "word normaliser off by one": lambda n: n._replace(all_words=n.all_words + 1),
        "sentiment normaliser dropped": lambda n: n._replace(all_sentiments=1),
    }
    for name, change in tokens.items():
        yield name, _ladder("ljst", Textbook(lambda n, change=change: eq23_as_printed(change(n))))  # type: ignore[misc]
    yield "Eq. 22 as printed", _ladder("ljst", Textbook(ljst_equations.eq22_as_printed))
    yield "Eq. 25 as printed", _ladder("bi-ljst", Textbook(ljst_equations.eq25_as_printed))
    yield (
        "repeated word forgotten",
        _ladder("bi-ljst", Textbook(ljst_equations.eq25_without_repeats)),
    )
    yield "biterm counted once", _ladder("bi-ljst", _CountsBitermOnce(eq25_corrected))
    yield "joint's normaliser from one document", _ladder("ljst", CollapsedGibbs(), _WrongJoint)


class _CountsBitermOnce(Textbook):
    def weights(self, problem: Problem, state: dict, unit: int) -> Any:
        n, mass = ljst_equations.urns(problem, state["cells"], unit), problem.word_prior.sum(axis=1)
        return self.equation(n._replace(all_words=(n.all_words + mass) / 2))


class _WrongJoint(TopicSampler):
    def log_joint(self, state: dict) -> float:
        return TopicSampler(_with_one_sentiment_prior(self.problem, 0)).log_joint(state)


def _wrong_sweeps() -> Iterator[tuple[str, list[Rung]]]:
    kinds = {
        "never moves": _NeverMoves,
        "last unit skipped": _SkipsLast,
        "counts not updated within a sweep": _StaleCounts,
        "one uniform number a sweep": _OneUniform,
        "draw off by one": _OffByOne,
        "likeliest cell in place of a draw": _Greedy,
        "uniform number of eight bits": _Coarse,
    }
    for name, kind in kinds.items():
        yield name, _ladder("ljst", kind(eq23_as_printed))


class _NeverMoves(Textbook):
    def step(self, problem: Problem, state: dict, rng: np.random.Generator) -> dict:
        return state


class _SkipsLast(Textbook):
    def step(self, problem: Problem, state: dict, rng: np.random.Generator) -> dict:
        for unit in range(len(problem.words) - 1):
            state = self.resample(problem, state, unit, rng.random())
        return state


class _StaleCounts(Textbook):
    def step(self, problem: Problem, state: dict, rng: np.random.Generator) -> dict:
        units = range(len(problem.words))
        cells = [self.resample(problem, state, unit, rng.random())["cells"][unit] for unit in units]
        return {"cells": np.array(cells)}


class _OneUniform(Textbook):
    def step(self, problem: Problem, state: dict, rng: np.random.Generator) -> dict:
        uniform = rng.random()
        for unit in range(len(problem.words)):
            state = self.resample(problem, state, unit, uniform)
        return state


class _OffByOne(Textbook):
    def resample(self, problem: Problem, state: dict, unit: int, uniform: float) -> dict:
        state = super().resample(problem, state, unit, uniform)
        state["cells"][unit] = max(state["cells"][unit] - 1, 0)
        return state


class _Greedy(Textbook):
    def resample(self, problem: Problem, state: dict, unit: int, uniform: float) -> dict:
        cells = state["cells"].copy()
        cells[unit] = self.weights(problem, state, unit).argmax()
        return {"cells": cells}


class _Coarse(Textbook):
    def resample(self, problem: Problem, state: dict, unit: int, uniform: float) -> dict:
        return super().resample(problem, state, unit, int(uniform * 256) / 256)


def _wrong_inputs() -> Iterator[tuple[str, list[Rung]]]:
    changes: dict[str, Callable[[Problem], Problem]] = {
        "labels ignored": lambda p: _with_one_sentiment_prior(p, 1),
        "lexicon ignored": lambda p: replace(p, word_prior=0 * p.word_prior + p.word_prior.min()),
        "α taken as symmetric": lambda p: replace(
            p, topic_prior=0 * p.topic_prior + p.topic_prior.mean()
        ),
        "sentiment drawn before topic": lambda p: replace(p, structure="jst"),
    }
    for name, change in changes.items():
        yield name, _ladder("ljst", _Misinformed(change=cache(change)))
    samplers = (_TransposedGibbs(corpus("tlcm")) for corpus in (mild, sharp))
    yield "channel transposed, Gibbs", list(sampler_rungs("", *samplers))


def _with_one_sentiment_prior(problem: Problem, doc: int) -> Problem:
    return replace(problem, sentiment_prior=problem.sentiment_prior[[doc] * problem.n_docs])


@dataclass(frozen=True)
class _Misinformed(CollapsedGibbs):
    """The production kernel, handed another problem than the one declared."""

    change: Any = None

    def restore(self, problem: Problem, arrays: dict) -> Any:
        return super().restore(self.change(problem), arrays)._replace(problem=problem)


def _transposed(problem: Any) -> Any:
    changed = copy(problem)
    vars(changed)["user_channel"] = np.ascontiguousarray(problem.user_channel.T)
    return changed


class _TransposedGibbs(TlcmSampler):
    def conditional(self, state: dict, token: int) -> Any:
        return TlcmSampler(_transposed(self.problem)).conditional(state, token)


@dataclass(frozen=True)
class _WrongEm:
    """EM on the problem `actual`, perhaps with another update."""

    problem: Any
    actual: Any
    update: Callable[[Params], Params] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(TlcmEm(self.problem if name == "has_prior" else self.actual), name)

    def step(self, params: dict, n_steps: int = 1) -> dict:
        if self.update is None:
            return TlcmEm(self.actual).step(params, n_steps)
        for _ in range(n_steps):
            params = self.update(Params(**params))._asdict()
        return params


def _wrong_em() -> Iterator[tuple[str, list[Rung]]]:
    plain, reviews = without_priors(), without_priors().reviews
    users, items, words = np.array(sorted(set(tlcm_equations.tokens(plain)))).T
    distinct = Reviews(
        users,
        items,
        words,
        np.arange(len(words) + 1),
        reviews.n_users,
        reviews.n_items,
        reviews.n_words,
    )

    def right(params: Params) -> Params:
        return Params(**TlcmEm(plain).step(params._asdict()))

    def overshoot(params: Params) -> Params:
        return Params(
            *(
                normalise(new * (new / old).clip(1e-3, 1e3) ** 9)
                for old, new in zip(params, right(params), strict=True)
            )
        )

    faults = {
        "channel transposed, EM": _WrongEm(plain, _transposed(plain)),
        "σ in place of σ²": _WrongEm(plain, replace(plain, user_sigma=plain.user_sigma**0.5)),
        "sets for multisets": _WrongEm(plain, replace(plain, reviews=distinct)),
        "prior left out of the M-step": _WrongEm(sharp("tlcm"), plain),
        "item classes never updated": _WrongEm(
            plain, plain, lambda p: right(p)._replace(item_classes=p.item_classes)
        ),
        "extrapolation without a safeguard": _WrongEm(plain, plain, overshoot),
    }
    for name, em in faults.items():
        yield name, list(em_rungs("", em))

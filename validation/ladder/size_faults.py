"""Faults that show only at real sizes, planted around the production kernels."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opinionlab.estimators.checking import maps, topics
from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import gibbs_dense
from opinionlab.inference.ljst.gibbs import CollapsedGibbs, State
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm import problem as tlcm
from opinionlab.inference.tlcm.em_kernel import TILE
from opinionlab.validation.ladder import sizes
from opinionlab.validation.ladder.corpora import mild, sharp
from opinionlab.validation.ladder.plan import Rung, em_rungs, sampler_rungs, sized_rungs
from opinionlab.validation.ladder.subjects import TlcmEm, TopicSampler

FIRST_CALL = 2**15  # The units of a sweep that the first call of a kernel takes.


def size_faults() -> Iterator[tuple[str, list[Rung]]]:
    """For each fault, the checks at size and the quick ones on toy corpora."""
    default, many = sizes.default_size("ljst"), sizes.many_cells("ljst")
    samplers = {
        "weights 50% too high in the last two of 50 cells": (_HeavyLastCells(), default),
        "the same, in single precision only": (_HeavyLastCells(precisions=("single",)), default),
        "biased draws after 32,768 units": (_BiasedLater(), default),
        "no draws after 65,536 units": (_StopsEarly(), default),
        "cells kept in eight bits": (_EightBits(), many),
    }
    for name, (sampler, size) in samplers.items():
        checks = sizes.deferred(topics.gibbs_checks("", size), sampler=sampler)
        toys = (TopicSampler(corpus("ljst"), sampler) for corpus in (mild, sharp))
        yield name, [*sized_rungs(checks), *(r for r in sampler_rungs("", *toys) if r.quick)]
    optimisers = {
        "EM sum wrong for words of over 48 items": _LosesTiles(),
        "EM skips the last of several blocks": _LosesBlock(),
    }
    for name, optimiser in optimisers.items():
        checks = sizes.deferred(maps.em_checks("", sizes.PLAIN_MAPS), optimiser=optimiser)
        toy = TlcmEm(sharp("tlcm"), optimiser)
        yield name, [*sized_rungs(checks), *(r for r in em_rungs("", toy) if r.quick)]


@dataclass(frozen=True)
class _HeavyLastCells(CollapsedGibbs):
    """The masks of the dense kernel's seventh row are 1.5 where they should be 1."""

    precisions: tuple[str, ...] = ("single", "double")

    def restore(self, problem: Problem, arrays: dict) -> State:
        state = super().restore(problem, arrays)
        if isinstance(state.tables, gibbs_dense.Tables) and -(-problem.n_cells // LANES) == 7:
            for work in (getattr(state.tables, name) for name in self.precisions):
                work.is_sibling[6::7] *= 1.5
                work.is_elsewhere[6::7] *= 1.5
        return state


class _BiasedLater(CollapsedGibbs):
    def _run(self, state: State, first: int, uniforms: Floats, readout: Floats) -> None:
        super()._run(state, first, uniforms**1.1 if first >= FIRST_CALL else uniforms, readout)


class _StopsEarly(CollapsedGibbs):
    def _run(self, state: State, first: int, uniforms: Floats, readout: Floats) -> None:
        if first < 2**16 or len(readout):
            super()._run(state, first, uniforms, readout)


class _EightBits(CollapsedGibbs):
    def export(self, state: State) -> dict:
        return {"cells": super().export(state)["cells"].astype(np.uint8).astype(np.uint16)}


class _Miscounts:
    """EM whose update leaves out some review-word pairs. Its likelihood is right."""

    log_likelihood, params = staticmethod(em.log_likelihood), staticmethod(em.params)

    def lost(self, pairs: Any) -> Any:
        raise NotImplementedError

    def init(self, problem: tlcm.Problem, start: tlcm.Params) -> em.State:
        reviews, pairs = copy(problem.reviews), problem.reviews.pairs
        counts = pairs.counts.copy()
        counts[self.lost(pairs)] = 0
        vars(reviews)["pairs"] = pairs._replace(counts=counts)
        updated = em.update(replace(problem, reviews=reviews), start)
        return em.init(problem, start)._replace(updated=updated)

    def step(self, problem: tlcm.Problem, state: em.State) -> em.State:
        return self.init(problem, state.updated)


class _LosesTiles(_Miscounts):
    def lost(self, pairs: Any) -> Any:
        firsts = np.repeat(pairs.word_starts[:-1], np.diff(pairs.word_starts))
        return np.repeat(np.arange(len(firsts)) - firsts >= TILE, np.diff(pairs.group_starts))


class _LosesBlock(_Miscounts):
    def lost(self, pairs: Any) -> Any:
        return pairs.of_block(pairs.n_blocks - 1) if pairs.n_blocks > 1 else slice(0)

"""What a conditional resamples at once, and the cases in which it is tried."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Floats, Ints, Shape
from opinionlab.validation.oracles.sites import UnsupportedProgram
from opinionlab.validation.oracles.states import States

MAX_CANDIDATES = 4096
MAX_EXHAUSTIVE_CASES = 2**16  # Pairs of a state and a block.
SAMPLED_CASES = (50, 2000)  # The fewest, for a costly program, and the most.
MAX_REPAIRS = 100
SAMPLED_BATCHES = 200  # Compiled calls to spend between those bounds.


class Block(NamedTuple):
    """Positions that are resampled together, each an axis of the conditional.

    Attributes:
        key: what the conditional is given for it.
        names: of the axes.
        columns: [axis] where it lies in a flat state.
        values: [candidate, axis] all that the block can hold. Padding and labels have one value.
    """

    key: Any
    names: list[str]
    columns: Ints
    shape: Shape
    values: Ints

    def candidates(self, state: Ints) -> Ints:
        """[candidate, position] the flat state with every value of the block."""
        states = np.tile(state, (len(self.values), 1))
        states[:, self.columns] = self.values
        return states


class Cases(NamedTuple):
    """Flat states, a block of each, and [case, candidate] log joints, padded with −∞."""

    states: Ints
    blocks: list[Block]
    log_joints: Floats

    def take(self, numbers: Any) -> Cases:
        """Some of them."""
        return Cases(
            self.states[numbers], [self.blocks[n] for n in numbers], self.log_joints[numbers]
        )


def blocks_of(space: States, sites: Any = None, blocks: Sequence[Any] | None = None) -> list[Block]:
    """One for each position of the sites, or for each of `blocks`, if it has a choice to make."""
    sites = [sites] if isinstance(sites, str) else list(space.latents if sites is None else sites)
    if not sites or set(sites) - space.latents.keys() or len(set(sites)) < len(sites):
        raise ValueError(
            f"sites must name some of the discrete latent sites {list(space.latents)}."
        )
    if blocks is not None and not isinstance(blocks, Iterable):
        raise ValueError("blocks must list the positions of each block, as in [[0, 1], [2, 3]].")
    if blocks is None:
        found = _by_position(space, sites)
    else:
        places = space.places()
        columns = [
            _columns(space, b if isinstance(b, Mapping) else dict.fromkeys(sites, b))
            for b in blocks
        ]
        found = [_block(space, n, [places[c] for c in own], own) for n, own in enumerate(columns)]
    if not any(space.weights[block.columns].any() for block in found):
        raise ValueError("Nothing is left to resample: name sites or blocks that are not masked.")
    return [block for block in found if space.weights[block.columns].any()]


def cases_of(
    joint: CollapsedJoint, blocks: list[Block], rng: np.random.Generator
) -> tuple[Cases, str]:
    """Every possible state with every block, or a sample if they are too many; and which."""
    space = joint.declaration.states
    if space.count * len(blocks) <= MAX_EXHAUSTIVE_CASES:
        states = space.numbered(np.flatnonzero(np.isfinite(joint.enumerated)))
        cases = np.repeat(states, len(blocks), axis=0), blocks * len(states)
        return scored(joint, *cases), f"all {len(states):,} states × {len(blocks)} positions"
    affordable = (
        SAMPLED_BATCHES * joint.declaration.batch_size // max(len(b.values) for b in blocks)
    )
    states = _possible_states(joint, int(np.clip(affordable, *SAMPLED_CASES)), rng)
    chosen = [blocks[n] for n in np.resize(rng.permutation(len(blocks)), len(states))]
    return scored(joint, states, chosen), f"{len(states):,} sampled states"


def scored(joint: CollapsedJoint, states: Ints, blocks: list[Block]) -> Cases:
    """These cases, with the log joints of their candidates."""
    space, widths = joint.declaration.states, np.array([len(block.values) for block in blocks], int)
    log_joints = np.full((len(states), widths.max(initial=1)), -np.inf)
    is_real = np.arange(log_joints.shape[1]) < widths[:, None]
    step = max(1, joint.declaration.batch_size // log_joints.shape[1])
    for start in range(0, len(states), step):
        part = slice(start, start + step)
        candidates = np.concatenate(
            list(map(Block.candidates, blocks[part], states[part], strict=True))
        )
        if space.count <= MAX_EXHAUSTIVE_CASES:
            log_joints[part][is_real[part]] = joint.enumerated[space.number(candidates)]
        else:
            log_joints[part][is_real[part]] = joint.score(candidates)
    return Cases(states, blocks, log_joints)


def _possible_states(joint: CollapsedJoint, n_states: int, rng: np.random.Generator) -> Ints:
    """Random states, from evenly spread to lumped, so that counts of 0 occur too.

    Where a term is impossible, its latents are drawn again, as in Moser and Tardos's algorithm.
    """
    space, reader = joint.declaration.states, joint.reader
    states = space.random(rng, n_states)
    is_lumped = rng.random(states.shape) < rng.uniform(-1, 1, (n_states, 1))
    lumps = space.lowest + rng.integers(2**30, size=(n_states, 1)) % space.n_values
    states = np.where(is_lumped, lumps, states)
    for _ in range(MAX_REPAIRS):
        is_impossible = reader.impossible_terms(states)
        if (is_possible := ~is_impossible.any(axis=1)).mean() > 0.5:
            break
        is_blamed = is_impossible @ joint.declaration.links.T
        states = np.where(is_blamed, space.random(rng, n_states), states)
    return states[is_possible]


def _by_position(space: States, sites: list[str]) -> list[Block]:
    if len({(space.shapes[name], space.latents[name].plates) for name in sites}) > 1:
        raise UnsupportedProgram(
            f"The sites {sites} lie on different plates: name with sites= those that the "
            "conditional resamples, or list with blocks= the positions that go together."
        )
    shape, starts = space.shapes[sites[0]], np.array([space.slices[name].start for name in sites])
    return [
        _block(space, number if prod(shape[1:]) == 1 else index, sites, starts + number)
        for number, index in enumerate(np.ndindex(shape))
    ]


def _columns(space: States, positions: Mapping[str, Any]) -> Ints:
    everywhere = space.split(np.arange(space.size))
    try:
        columns = [
            column
            for name, own in positions.items()
            for at in (own if _is_list(own, everywhere[name].ndim) else [own])
            for column in np.ravel(everywhere[name][tuple(np.ravel(at))])
        ]
    except KeyError, IndexError, TypeError:
        columns = []
    if not columns or len(set(columns)) < len(columns):
        raise ValueError(
            f"A block must list distinct positions, counted from 0, in the sites of the shapes "
            f"{space.shapes}, not {dict(positions)}."
        )
    return np.array(columns)


def _is_list(positions: Any, n_axes: int) -> bool:
    """A tuple is one position, if the site has several axes."""
    return np.ndim(positions) > (isinstance(positions, tuple) and n_axes > 1)


def _block(space: States, key: Any, names: list[str], columns: Ints) -> Block:
    sizes = space.n_values[columns].tolist()
    if prod(sizes) > MAX_CANDIDATES:
        raise UnsupportedProgram(
            f"{', '.join(names)} have over {MAX_CANDIDATES:,} joint values: use fewer classes, or "
            "resample fewer of them at once, with sites= or blocks=."
        )
    values = space.lowest[columns] + np.indices(sizes).reshape(len(sizes), -1).T
    return Block(key, names, columns, tuple(space.sizes[columns].tolist()), values)

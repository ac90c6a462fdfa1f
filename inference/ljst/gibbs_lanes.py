"""The Gibbs kernel for several chains: each has one lane of the vector registers.

The draws of one chain cannot overlap, but those of different chains can. All chains visit the same
unit, and no lane's numbers ever reach another's. The sum of the weights in Eq. 23 is taken as

    Σ over branches of branch factor × Σ over its leaves of leaf factor × word numerator,

where a leaf factor is (in_leaf + leaf_prior) over the word normaliser. That is one multiply-add a
cell for all chains. Both factors are cached with the unit still counted, and with one unit *out*
for the node and the branch that hold it. The unit's own node comes first in the draw, and most
units stay there. A *place* is a cell in this kernel's order, ``branch * n_leaves + leaf``.

The same code runs in either precision. For what single precision costs, see `error_bound`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.compiled.draws import bits_at
from opinionlab.inference.compiled.lanes import (
    LANES,
    add_to,
    as_lanes,
    as_table,
    bits_below,
    entry,
    few_turns,
    load,
    one_more_if_at_most,
    pick,
    prefetch,
    replaced,
    rounded,
    store,
)
from opinionlab.inference.ljst.factors import branch_factor, word_normaliser, word_numerator
from opinionlab.inference.ljst.gibbs_dense import has_mild_priors
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree, priors_of

MAX_CELLS = 256  # A place has eight bits. With more cells the sparse kernel is as fast anyway.
MAX_COUNT = 2**22  # Below this, single precision gives back a count from its sum with a prior.
UNROLLED_LEAVES = (1, 3, 5)  # These get code of their own.
STEP = np.float32(2.0**-24)  # Between the uniform numbers.
ZERO, ONE, AHEAD, WIDTH, BATCH = (uint64(number) for number in (0, 1, 2, LANES, 128))

# Where each part of `Tables.work` starts. At fixed distances, one register finds them all.
(
    # A row for each place:
    BRANCH,
    PRIOR_MASS,  # Vβ
    LEAF_PRIOR,
    IN_LEAF,  # N_djk
    INVERSE,  # one over the word normaliser
    INVERSE_OUT,
    LEAF_FACTOR,
    LEAF_FACTOR_OUT,
    LEAF_SUM,  # over the branch's leaves up to this one, without the unit's own
    # A row for each branch:
    BRANCH_PRIOR,
    IN_BRANCH,  # N_dj
    BRANCH_FACTOR,
    BRANCH_FACTOR_OUT,
    SCALE,  # the one of those two that applies to the unit at hand
    BRANCH_SUM,  # of the weights before this branch
    # And:
    ONLY,  # for each lane, 1 there and 0 elsewhere
    UNIFORM,  # for each unit of a batch
    STAY,  # the weight of the unit's own place
    POINT,  # where in the other places' weights the draw falls
    DRAWN,  # and in which branch
    N_ROWS,
) = (uint64(part * (MAX_CELLS + 6)) for part in range(21))  # The 6 spreads them over the cache.


class Tables(NamedTuple):
    """Counts, and the factors cached from them. The tables are [row, lane]."""

    sides: tuple  # An entry for each word of a unit, so that the compiler knows their number.
    unrolled: tuple  # Likewise an entry for each leaf, or none.
    n_branches: int
    n_leaves: int
    zero: Any  # In the precision at hand.
    branches: NDArray[np.uint32]  # [place]
    prior_kinds: NDArray[np.uint32]  # [word]
    word_priors: NDArray  # [kind × place] β
    word_masses: NDArray  # [word × place] N_jkw + β
    unit_counts: NDArray[np.int32]  # [place]
    work: NDArray


class Words(NamedTuple):
    """Where the rows of a unit's words start. For a token, both are one and the same."""

    first: int
    last: int
    first_priors: int
    last_priors: int
    repeat: float  # [p = q]


def takes(problem: Problem) -> bool:
    """Whether this kernel can sample the problem."""
    return (
        takes_size(problem.n_cells, problem.structure)
        and problem.largest_count < MAX_COUNT
        and has_mild_priors(problem)
    )


def takes_size(n_cells: int, structure: str) -> bool:
    """Whether it can, unless the corpus or the priors are extreme."""
    return n_cells <= MAX_CELLS and structure != "tsm"


def error_bound(n_cells: int) -> float:
    """The most total variation between a draw in single precision and its exact conditional.

    A weight takes under 24 roundings, and each addition moves at most one more rounding of the
    total. The uniform number's 24 bits and the roundings of the point move each cell's end by 7.
    """
    return (24 + 8 * n_cells) * float(STEP)


def last_weights(t: Tables, own: int, lane: int) -> Floats:
    """[place] one lane's weights of the unit last visited, read off the sums that its draw uses."""
    work = t.work[:, lane].astype(float)
    sums = work[LEAF_SUM:][: len(t.branches)].reshape(t.n_branches, t.n_leaves)
    weights = (np.diff(sums, prepend=0) * work[SCALE:][: t.n_branches, None]).ravel()
    weights[own] += work[STAY]
    return weights


def cells_by_place(tree: Tree) -> NDArray[np.uint16]:
    """[place] its cell."""
    return tree.cell.reshape(-1, tree.branch_prior.shape[1]).T.ravel()


def build(problem: Problem, tree: Tree, places: NDArray[np.uint8], dtype: Any) -> Tables:
    """Count these [unit, lane] places."""
    n_places, n_branches = problem.n_cells, tree.branch_prior.shape[1]
    (word_priors, prior_kinds), nodes = problem.word_kinds, tree.node[cells_by_place(tree)]
    work, n_leaves = as_table(np.empty(0), int(N_ROWS), dtype), n_places // n_branches
    work[BRANCH:][:n_places] = tree.branch[nodes, None]
    work[PRIOR_MASS:][:n_places] = tree.word_prior_mass[nodes, None]
    work[ONLY:][:LANES] = np.eye(LANES)
    by_place = word_priors[:, tree.sentiment[nodes]].reshape(-1, 1)
    tables = Tables(
        sides=(0,) * problem.words.shape[1],
        unrolled=(0,) * n_leaves * (n_leaves in UNROLLED_LEAVES),
        n_branches=n_branches,
        n_leaves=n_leaves,
        zero=dtype(0),
        branches=tree.branch[nodes].astype(np.uint32),
        prior_kinds=prior_kinds,
        word_priors=as_table(by_place.repeat(LANES, axis=1), 1, dtype),
        word_masses=as_table(np.empty(0), problem.n_words * n_places, dtype),
        unit_counts=as_table(np.empty(0), n_places, np.int32),
        work=work,
    )
    _count(tree.words, places, tables.word_masses, tables.unit_counts)
    _add_priors(tables.word_masses, prior_kinds, tables.word_priors, np.uint64(n_places))
    return tables


@lean_kernel
def _count(words: NDArray, places: NDArray, word_counts: NDArray, unit_counts: NDArray) -> None:
    for unit in range(len(places)):
        for lane in range(LANES):
            unit_counts[places[unit, lane], lane] += 1
            for side in range(words.shape[1]):
                row = words[unit, side] * uint64(len(unit_counts)) + places[unit, lane]
                word_counts[row, lane] += 1


@lean_kernel
def _add_priors(counts: NDArray, kinds: NDArray, priors: NDArray, n_places: int) -> None:
    for word in range(uint64(len(kinds))):
        for place in range(n_places):
            row = word * n_places + place
            store(counts, row, load(counts, row) + load(priors, kinds[word] * n_places + place))


@lean_kernel
def sweep(
    tree: Tree,
    t: Tables,
    places: NDArray,
    at: int,
    stop: int,
    doc: int,
    chains: int,
    seeds: NDArray,
) -> None:
    """Resample the units from `at`, which lies in `doc`, up to `stop`.

    `chains` has a bit for each lane in use, and `seeds` a seed for each lane's uniform numbers.
    Without seeds, those in the tables are taken.
    """
    n_places = uint64(len(t.branches))
    for place in range(n_places):
        _cache_inverses(t, place)
    while at < stop:
        leaf_mass = _open_document(tree, t, places, doc)
        end = min(stop, tree.doc_starts[doc + ONE])
        while at < end:
            if at % BATCH == ZERO and len(seeds):
                _fill_uniforms(t.work, seeds, at)
            words = _words(t, tree.words[at, 0], tree.words[at, len(t.sides) - 1])
            coming = tree.words[min(at + AHEAD, stop - ONE), len(t.sides) - 1] * n_places
            stay, others = _weigh(t, words, _own_places(places, at), coming)
            points = load(t.work, UNIFORM + at % BATCH) * (stay + others) - stay
            moving = chains & ~bits_below(points, as_lanes(0, t.zero))
            _draw_branches(t, points, stay)
            while moving:
                lane = uint64(trailing_zeros(moving))
                old, new = uint64(entry(places, at, lane)), _draw_place(t, lane)
                places[at, lane] = new
                _count_unit(t, words, old, 0 - load(t.work, ONLY + lane), leaf_mass)
                _count_unit(t, words, new, load(t.work, ONLY + lane), leaf_mass)
                moving &= moving - ONE
            at += ONE
        doc += ONE


@lean_inlined
def _fill_uniforms(work: NDArray, seeds: NDArray, first: int) -> None:
    """Two numbers of 24 bits from each 64 of a lane's stream."""
    for unit in range(ZERO, BATCH, AHEAD):
        for lane in range(WIDTH):
            bits = bits_at(seeds[lane], (first + unit) // AHEAD)
            work[UNIFORM + unit, lane] = np.float32(int32(bits >> uint64(40))) * STEP
            work[UNIFORM + unit + ONE, lane] = np.float32(int32(bits & uint64(2**24 - 1))) * STEP


@lean_inlined
def _words(t: Tables, first: int, last: int) -> Words:
    n_places, kinds = uint64(len(t.branches)), t.prior_kinds
    repeat = entry(t.work, ONLY, ZERO) if first == last and len(t.sides) == 2 else t.zero
    return Words(
        first * n_places, last * n_places, kinds[first] * n_places, kinds[last] * n_places, repeat
    )


@lean_inlined
def _own_places(places: NDArray, unit: int) -> tuple:
    """A tuple stays in registers, since no store can change it."""
    p = places[unit]
    return p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]


@lean_inlined
def _n_leaves(t: Tables) -> int:
    return uint64(len(t.unrolled) or t.n_leaves)


@lean_inlined
def _open_document(tree: Tree, t: Tables, places: NDArray, doc: int) -> float:
    """Count a document's units, and cache its factors. Returns the sum of its leaf prior."""
    work, zeros, priors = t.work, as_lanes(0, t.zero), priors_of(tree, doc)
    for place in range(uint64(len(t.branches))):
        store(work, IN_LEAF + place, zeros)
    for unit in range(tree.doc_starts[doc], tree.doc_starts[doc + ONE]):
        for lane in range(WIDTH):
            work[IN_LEAF + entry(places, unit, lane), lane] += np.float32(1)
    for branch in range(uint64(t.n_branches)):
        in_branch = zeros
        for leaf in range(_n_leaves(t)):
            place = branch * _n_leaves(t) + leaf
            in_branch += load(work, IN_LEAF + place)
            store(work, LEAF_PRIOR + place, as_lanes(priors.leaf[leaf], t.zero))
            _cache_leaf(work, place)
        store(work, IN_BRANCH + branch, in_branch)
        store(work, BRANCH_PRIOR + branch, as_lanes(priors.branch[branch], t.zero))
        _cache_branch(work, branch, priors.leaf_mass)
    return priors.leaf_mass


@lean_inlined
def _add(table: NDArray, row: int, lanes: Any) -> None:
    """A whole row can be read back sooner than one in which a single lane was written."""
    store(table, row, load(table, row) + lanes)


@lean_inlined
def _cache_inverses(t: Tables, place: int) -> None:
    width, mass = len(t.sides), load(t.work, PRIOR_MASS + place)
    n_words = width * as_lanes(load(t.unit_counts, place), t.zero)
    store(t.work, INVERSE + place, 1 / word_normaliser(width, n_words, mass))
    store(t.work, INVERSE_OUT + place, 1 / word_normaliser(width, n_words - width, mass))


@lean_inlined
def _cache_leaf(work: NDArray, place: int) -> None:
    count, prior = load(work, IN_LEAF + place), load(work, LEAF_PRIOR + place)
    store(work, LEAF_FACTOR + place, (count + prior) * load(work, INVERSE + place))
    store(work, LEAF_FACTOR_OUT + place, (count - 1 + prior) * load(work, INVERSE_OUT + place))


@lean_inlined
def _cache_branch(work: NDArray, branch: int, leaf_mass: float) -> None:
    count, prior = load(work, IN_BRANCH + branch), load(work, BRANCH_PRIOR + branch)
    store(work, BRANCH_FACTOR + branch, branch_factor(count, prior, count, leaf_mass))
    store(work, BRANCH_FACTOR_OUT + branch, branch_factor(count - 1, prior, count - 1, leaf_mass))


@lean_inlined
def _weigh(t: Tables, words: Words, own: tuple, coming: int) -> tuple[Any, Any]:
    """With the unit taken out: its own place's weight, and the sum of the others'."""
    work, width, taken = t.work, len(t.sides), 1 + words.repeat
    first_prior = pick(t.word_priors, words.first_priors, own)
    last_prior = pick(t.word_priors, words.last_priors, own)
    first = rounded(pick(t.word_masses, words.first, own) - first_prior) - taken + first_prior
    last = rounded(pick(t.word_masses, words.last, own) - last_prior) - taken + last_prior
    stay = word_numerator(width, first, last, words.repeat) * pick(work, LEAF_FACTOR_OUT, own)

    own_branch, own_factors = pick(work, BRANCH, own), pick(work, LEAF_FACTOR, own)
    for lane in range(WIDTH):
        _add(work, LEAF_FACTOR + own[lane], (0 - own_factors) * load(work, ONLY + lane))
    own_scale = total = as_lanes(0, t.zero)
    for branch in range(uint64(t.n_branches)):
        in_branch, start = as_lanes(-0.0, t.zero), branch * _n_leaves(t)
        for leaf in range(_n_leaves(t)):
            place = start + leaf
            first = load(t.word_masses, words.first + place)
            last = load(t.word_masses, words.last + place)
            numerators = word_numerator(width, first, last, words.repeat)
            in_branch += numerators * load(work, LEAF_FACTOR + place)
            store(work, LEAF_SUM + place, in_branch)
            if not len(t.unrolled):
                few_turns()
            if not len(t.unrolled) or leaf % AHEAD == ZERO:
                prefetch(t.word_masses, coming + place)
        number, out = load(work, BRANCH + start), load(work, BRANCH_FACTOR_OUT + branch)
        scale = replaced(load(work, BRANCH_FACTOR + branch), own_branch, number, out)
        own_scale = replaced(own_scale, own_branch, number, out)
        store(work, SCALE + branch, scale)
        store(work, BRANCH_SUM + branch, total)
        total += in_branch * scale
        few_turns()
    for lane in range(WIDTH):
        _add(work, LEAF_FACTOR + own[lane], own_factors * load(work, ONLY + lane))
    return stay * own_scale, total


@lean_inlined
def _draw_branches(t: Tables, points: Any, stay: Any) -> None:
    """Note the points, how many branches lie before each, and the weights of staying."""
    drawn = as_lanes(0, int32(0))
    for branch in range(ONE, uint64(t.n_branches)):
        drawn = one_more_if_at_most(drawn, load(t.work, BRANCH_SUM + branch), points)
        few_turns()
    store(t.work, POINT, points)
    store(t.work, DRAWN, as_lanes(drawn, t.zero))
    store(t.work, STAY, stay)


@lean_inlined
def _draw_place(t: Tables, lane: int) -> int:
    """One lane's place within its drawn branch. Rounding may leave it at the unit's own."""
    work, branch = t.work, uint64(int32(entry(t.work, DRAWN, lane)))
    rest = entry(work, POINT, lane) - entry(work, BRANCH_SUM + branch, lane)
    rest /= entry(work, SCALE + branch, lane)
    drawn = start = branch * _n_leaves(t)
    for leaf in range(_n_leaves(t) - ONE):
        drawn += uint64(entry(work, LEAF_SUM + start + leaf, lane) <= rest)
    return drawn


@lean_inlined
def _count_unit(t: Tables, words: Words, place: int, change: Any, leaf_mass: float) -> None:
    """Count a unit into a place or out of it, and renew the factors."""
    branch = uint64(t.branches[place])
    _count_word(t, words.first + place, words.first_priors + place, change)
    if len(t.sides) == 2:
        _count_word(t, words.last + place, words.last_priors + place, change)
    add_to(t.unit_counts, place, change)
    _add(t.work, IN_LEAF + place, change)
    _add(t.work, IN_BRANCH + branch, change)
    _cache_inverses(t, place)
    _cache_leaf(t.work, place)
    _cache_branch(t.work, branch, leaf_mass)


@lean_inlined
def _count_word(t: Tables, row: int, prior_row: int, change: Any) -> None:
    """The count is rounded, so that no error builds up."""
    prior = load(t.word_priors, prior_row)
    store(t.word_masses, row, rounded(load(t.word_masses, row) - prior) + change + prior)

"""The factors of a unit's weight in Eq. 23, for numbers and for lanes of them.

In the words of `tree`, and with the unit taken out of every count, a node's weight is

    (in_branch + branch_prior) · (in_leaf + leaf_prior) / (leaf_total + leaf_mass) · word factor.

Under LJST that is (N_dj + α_j) · (N_djk + γ_dk) / (N_dj + Σγ_d). The leaf total is the sum of the
branch's leaf counts: the branch's own count, unless all documents share their leaves.

The word factor of a token w is (N_jkw + β) / (N_jk + Vβ), and that of a biterm (p, q) is

    (N_jkp + β)(N_jkq + β + [p = q]) / ((N_jk + Vβ)(N_jk + Vβ + 1)).

The paper's Eq. 25 lacks both the [p = q] and the + 1, and is not the exact conditional.
"""

from typing import Any

from opinionlab.inference.compiled.decorators import inlined
from opinionlab.inference.ljst.problem import Floats, Ints

Value = Any  # A number, or lanes.


@inlined
def document_factor(
    in_branch: Value,
    branch_prior: Value,
    in_leaf: Value,
    leaf_prior: Value,
    leaf_total: Value,
    leaf_mass: Value,
    divisor: Value,
) -> Value:
    """All but the word factor, over a divisor of the caller's, so that one division serves both."""
    above = (in_branch + branch_prior) * (in_leaf + leaf_prior)
    return above / (divisor * (leaf_total + leaf_mass))


@inlined
def branch_factor(
    in_branch: Value, branch_prior: Value, leaf_total: Value, leaf_mass: Value
) -> Value:
    """What a branch's leaves have in common: the document factor over (in_leaf + leaf_prior)."""
    return (in_branch + branch_prior) / (leaf_total + leaf_mass)


@inlined
def word_numerator(width: int, first: Value, last: Value, repeat: float) -> Value:
    """From N_jkw + β for the first and the last of a unit's `width` words, and [p = q]."""
    return first if width == 1 else first * (last + repeat)


@inlined
def word_normaliser(width: int, n_words: Value, prior_mass: Value) -> Value:
    """The word factor's denominator, from N_jk and Vβ."""
    total = n_words + prior_mass
    return total if width == 1 else total * (total + 1)


@inlined
def word_factor(
    width: int, first: Value, last: Value, repeat: float, n_words: Value, prior_mass: Value
) -> Value:
    """The probability of a unit's words in a node, for a kernel that caches neither part."""
    return word_numerator(width, first, last, repeat) / word_normaliser(width, n_words, prior_mass)


@inlined
def weigh_at_fixed_words(shares: Floats, word_probs: Floats, words: Ints, out: Floats) -> float:
    """Fill `out` with the shares times φ [word, cell] of each of a unit's words, and sum it."""
    first, last, total = words[0], words[-1], 0.0
    for cell in range(len(out)):
        second = word_probs[last, cell] if len(words) == 2 else 1.0
        out[cell] = shares[cell] * word_probs[first, cell] * second
        total += out[cell]
    return total

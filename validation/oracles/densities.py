"""A site's log probability, where NumPyro's would clamp a probability or trust that it is one."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.nn import log_sigmoid, log_softmax
from jax.scipy.special import gammaln
from numpyro import distributions

CATEGORICAL = (distributions.CategoricalProbs, distributions.CategoricalLogits)
BERNOULLI = (distributions.BernoulliProbs, distributions.BernoulliLogits)
BINOMIAL = (*BERNOULLI, distributions.BinomialProbs, distributions.BinomialLogits)
MULTINOMIAL = (distributions.MultinomialProbs, distributions.MultinomialLogits)
ROW_SUM_TOLERANCE = 1e-6  # NumPyro's own for a simplex. Rows in single precision meet it.


def log_prob(law: Any, value: Any) -> jax.Array:
    """``law.log_prob(value)``, exact at probabilities of 0 and 1 and near them."""
    has_probs = "probs" in law.arg_constraints
    if type(law) in CATEGORICAL:
        rows = law.probs if has_probs else log_softmax(law.logits)
        rank = max(jnp.ndim(rows), jnp.ndim(value) + 1)
        rows, index = jnp.array(rows, ndmin=rank), jnp.array(value, int, ndmin=rank - 1)
        chosen = jnp.take_along_axis(rows, index[..., None], -1)[..., 0]
        logs = jnp.log(chosen) if has_probs else chosen
    elif type(law) in BINOMIAL:
        total, ones = getattr(law, "total_count", 1), jnp.asarray(value, float)
        zeros = total - ones
        if has_probs:  # 1 − p is seldom a product of powers, so it is taken only where it counts.
            one, zero = jnp.log(law.probs), jnp.log(1 - jnp.where(zeros == 0, 0, law.probs))
        else:
            one, zero = log_sigmoid(law.logits), log_sigmoid(-law.logits)
        logs = gammaln(total + 1.0) + repeated(one, ones) + repeated(zero, zeros)
    elif type(law) in MULTINOMIAL:
        each = jnp.log(law.probs) if has_probs else log_softmax(law.logits)
        logs = gammaln(law.total_count + 1.0) + repeated(each, jnp.asarray(value, float)).sum(-1)
    else:
        return law.log_prob(value)
    return jnp.where(law.support(value), logs, -jnp.inf)  # A value may be computed from a latent.


def repeated(log_p: jax.Array, count: jax.Array) -> jax.Array:
    """log(p^count / count!), with 0^0 = 1."""
    return count * jnp.where(count == 0, 0, log_p) - gammaln(count + 1)


def improprieties(law: Any) -> tuple[Any, Any]:
    """For each element, whether `probs` leave [0, 1], and whether they fail to sum to 1."""
    if "probs" not in law.arg_constraints:
        return False, False
    probs = jnp.asarray(law.probs)
    if not isinstance(law, CATEGORICAL + MULTINOMIAL):
        return (probs < 0) | (probs > 1), False
    is_there = ~jnp.isnan(probs).all(-1)  # A row past a table's end is refused as undefined.
    is_summed = jnp.abs(probs.sum(-1) - 1) <= ROW_SUM_TOLERANCE
    return is_there & ~(probs >= 0).all(-1), is_there & ~is_summed

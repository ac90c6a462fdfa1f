"""New documents or users under tables that a fit has fixed."""

from collections.abc import Callable

import jax.numpy as jnp
from numpyro.handlers import block, substitute

from opinionlab.models.shared import Floats


def fold_in(program: Callable[[], None], **tables: Floats) -> Callable[[], None]:
    """`program` with some Dirichlet sites made constants, as in ``word_probs=fitted``.

    The sites lose their priors, so the evidence is the probability of the data given the tables.
    """

    def with_tables_fixed() -> None:
        values = {name: jnp.asarray(table) for name, table in tables.items()}
        with block(hide=list(values)), substitute(data=values):
            program()

    return with_tables_fixed

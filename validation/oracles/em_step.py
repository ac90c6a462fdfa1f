"""An EM step against enumeration and automatic differentiation."""

from collections.abc import Callable, Mapping

import jax
import numpy as np
from numpy.typing import ArrayLike

from opinionlab.validation.oracles.declaration import (
    SINGLE_PRECISION_TOLERANCE,
    Floats,
    Params,
    Program,
    UnsupportedProgram,
)
from opinionlab.validation.oracles.likelihood import Likelihood
from opinionlab.validation.oracles.result import (
    Counterexample,
    Result,
    relative_errors,
    show_arrays,
)

Step = Callable[[Params], Mapping[str, ArrayLike]]

SHARPNESS = (1, 1, 2, 3, 5)  # Powers of uniform numbers: from mild starts to near the boundary.


def check_em_step(
    program: Program | Likelihood, step: Step, *, prior: bool = False, seed: int = 0
) -> Result:
    """Whether `step` is the EM update of the program's Dirichlet sites, from random starts.

    Rows that no data can reach are not compared, since any value maximises the likelihood there.

    Args:
        program: a NumPyro program that needs no arguments.
        step: ``step(params)`` gives the next parameters. Both map site names to arrays.
        prior: False for maximum likelihood. True for expected counts plus concentration,
            normalised, which is the posterior mode in the softmax basis.
        seed: for the starts.

    Raises:
        ValueError: the program is outside the supported class, or a name or shape is wrong.
    """
    likelihood = program if isinstance(program, Likelihood) else Likelihood(program)
    declaration, rng = likelihood.declaration, np.random.default_rng(seed)
    tables, scope, largest = declaration.tables, f"{len(SHARPNESS)} random starts", 0.0
    if not tables.size:
        raise UnsupportedProgram("The program has no Dirichlet site for EM to estimate.")
    for number, power in enumerate(SHARPNESS):
        start = declaration.normalise(declaration.random_params(rng) ** power)
        expected = tables.join(likelihood.em_step(tables.split(start), prior))
        with jax.enable_x64():
            actual = tables.join(step(tables.split(start.copy())))
        single = actual.dtype == np.float32
        tolerance = SINGLE_PRECISION_TOLERANCE if single else declaration.tolerance
        errors = np.where(np.isnan(expected), 0, relative_errors(expected, actual))
        largest = max(largest, float(errors.max()))
        if errors.max() > tolerance:
            example = _explain(likelihood, start, expected, actual, errors, tolerance)
            return Result(False, largest, "relative error", f"random start {number + 1}", example)
    return Result(True, largest, "relative error", scope)


def _explain(
    likelihood: Likelihood,
    start: Floats,
    expected: Floats,
    actual: Floats,
    errors: Floats,
    tolerance: float,
) -> Counterexample:
    split = likelihood.declaration.tables.split
    worst = {name: table.max() for name, table in split(errors).items()}
    site = max(worst, key=worst.__getitem__)
    table = split(errors)[site]
    row = tuple(map(int, np.unravel_index(table.argmax(), table.shape)[:-1]))
    rows = {
        "start": split(start),
        "expected counts": likelihood.expected_counts(split(start)),
        "exact update": split(expected),
        "your update": split(actual),
    }
    verdicts = (f"{name} {'wrong' if e > tolerance else 'right'}" for name, e in worst.items())
    lines = [
        f"Sites: {', '.join(verdicts)}. The worst row is {site}{list(row) if row else ''}:",
        *(show_arrays({label: values[site][row]}) for label, values in rows.items()),
    ]
    where = {"params": split(start), "site": site, "row": row}
    return Counterexample("\n".join(lines), split(expected), split(actual), where)

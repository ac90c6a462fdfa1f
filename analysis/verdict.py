"""What every check returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

TOLERANCE = 1e-9  # For everything that involves no chance.
SINGLE_PRECISION_TOLERANCE = 1e-5


@dataclass(frozen=True, repr=False)
class Counterexample:
    """One place where the code and the program disagree.

    Attributes:
        text: the account that is printed.
        expected: what the program implies.
        actual: what the code gave.
        where: what it takes to reproduce it, such as "state" and "position".
    """

    text: str
    expected: Any = None
    actual: Any = None
    where: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Result:
    """A verdict. It is true when the check passed, so ``assert result, result`` works.

    Attributes:
        passed: the verdict.
        discrepancy: the size of the largest disagreement.
        measure: what `discrepancy` measures.
        scope: what was tried.
        counterexample: where it failed, or None.
        p_values: of each single test in a statistical check. On correct code each is uniform,
            or else errs high.
        missable: in a statistical check, the discrepancy from which a failure has a chance of
            at least 90%. A smaller one could pass.
        remark: what else a reader should know.
    """

    passed: bool
    discrepancy: float
    measure: str
    scope: str
    counterexample: Counterexample | None = None
    p_values: tuple[float, ...] = ()
    missable: float | None = None
    remark: str | None = None

    @property
    def p_value(self) -> float | None:
        """The smallest p-value times their number (Bonferroni), or None without chance."""
        return min(1.0, min(self.p_values) * len(self.p_values)) if self.p_values else None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "FAILED"
        chance = "" if self.p_value is None else f" (p = {self.p_value:.2g})"
        headline = f"{verdict}: {self.measure} {self.discrepancy:.2g}{chance} over {self.scope}"
        notes = [self.counterexample and self.counterexample.text, self.remark]
        if not (self.passed or self.p_values) and self.discrepancy < SINGLE_PRECISION_TOLERANCE:
            notes.append("Single precision anywhere in your code would explain an error so small.")
        if self.passed and self.missable is not None:
            notes.insert(
                0, f"A {self.measure} of up to {self.missable:.2g} could have been missed."
            )
        return "\n".join([headline, *(indent(note, "  ") for note in notes if note)])

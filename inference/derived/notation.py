"""How the parts of a formula are written: as plain text, or as LaTeX."""

import re
from collections.abc import Iterable


class Text:
    """Plain text. Every method takes parts that are written already, but for the names."""

    total, product, proportional, anything, alpha, given = "Σ", "Π", "∝", "·", "α", "|"

    def name(self, name: str) -> str:
        """A name from the program."""
        return name

    def words(self, text: str) -> str:
        """Words within a formula."""
        return text

    def of(self, symbol: str, name: str) -> str:
        """A symbol that belongs to a site."""
        return f"{symbol}_{name}"

    def marked(self, symbol: str, distance: int) -> str:
        """A latent before or after another."""
        return symbol + f"{distance:+}".translate(str.maketrans("+-0123456789", "₊₋₀₁₂₃₄₅₆₇₈₉"))

    def at(self, symbol: str, indices: Iterable[str]) -> str:
        """An entry of an array."""
        listed = ", ".join(indices)
        return f"{symbol}[{listed}]" if listed else symbol

    def over(self, operator: str, range_: str, body: str) -> str:
        """A sum or a product."""
        return f"{operator}_({range_}) {body}" if " " in range_ else f"{operator}_{range_} {body}"

    def ratio(self, above: str, below: str, of_sums: bool = True) -> str:
        """One over the other."""
        return f"({above}) / ({below})" if of_sums else f"{above} / {below}"

    def cases(self, pairs: Iterable[tuple[str, str]]) -> str:
        """Each formula with its condition."""
        return "{ " + "; ".join(f"{body} if {when}" for body, when in pairs) + " }"

    def equation(self, left: str, relation: str, factors: list[str]) -> str:
        """A product, with a line for each factor."""
        return (
            f"  {left} {relation}\n      " + "\n    · ".join(factors)
            if factors[1:]
            else f"  {left} {relation} {factors[0]}"
        )

    def paragraph(self, text: str) -> str:
        """A sentence between equations."""
        return text

    def document(self, parts: list[str]) -> str:
        """The whole."""
        return "\n".join(parts).strip()


class Latex(Text):
    """The same for MathJax, as one array."""

    total, product, proportional, anything = r"\sum", r"\prod", r"\propto", r"\cdot"
    alpha, given = r"\alpha", r"\mid"

    def name(self, name: str) -> str:
        """A letter stays a letter, and a Greek letter's name becomes it."""
        if name in _GREEK:
            return f"\\{name}"
        return (
            name if len(name) == 1 and name.isalnum() else self.words(re.sub(r"[\W_]+", " ", name))
        )

    def words(self, text: str) -> str:  # noqa: D102
        return rf"\text{{{text}}}"

    def of(self, symbol: str, name: str) -> str:  # noqa: D102
        return f"{symbol}^{{{self.name(name)}}}"

    def marked(self, symbol: str, distance: int) -> str:  # noqa: D102
        return f"{symbol}_{{{distance:+}}}"

    def at(self, symbol: str, indices: Iterable[str]) -> str:  # noqa: D102
        listed = r",\,".join(indices)
        return f"{symbol}_{{{listed}}}" if listed else symbol

    def over(self, operator: str, range_: str, body: str) -> str:  # noqa: D102
        return f"{operator}_{{{range_}}} {body}"

    def ratio(self, above: str, below: str, of_sums: bool = True) -> str:  # noqa: D102
        return rf"\dfrac{{{above}}}{{{below}}}"

    def cases(self, pairs: Iterable[tuple[str, str]]) -> str:  # noqa: D102
        rows = r" \\ ".join(rf"{body} & \text{{if }} {when}" for body, when in pairs)
        return rf"\begin{{cases}} {rows} \end{{cases}}"

    def equation(self, left: str, relation: str, factors: list[str]) -> str:  # noqa: D102
        return (
            rf"\displaystyle \quad {left} {relation} "
            + r" \\ \displaystyle \qquad \times ".join(factors)
        )

    def paragraph(self, text: str) -> str:  # noqa: D102
        return self.words(re.sub(r"[_{}\\$%&#^]", " ", text.strip()))

    def document(self, parts: list[str]) -> str:  # noqa: D102
        return "\\begin{array}{l}\n" + " \\\\[4pt]\n".join(parts) + "\n\\end{array}"


_GREEK = frozenset(
    """alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi
    psi omega""".split()  # noqa: SIM905
)

"""The derivation in count notation, written from the factors and links that the kernels run."""

import re
from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from opinionlab.inference.derived.blocks import OUTSIDE, Block, Link
from opinionlab.inference.derived.notation import Text
from opinionlab.inference.derived.problem import Problem
from opinionlab.inference.derived.structure import Factor, Index, Table, Use, without_number

_LETTERS = ascii_lowercase.replace("e", "").replace("i", "")  # Those two number the elements.


class _Term(NamedTuple):
    """An entry, written out: its table, the indices of its row, its category, and its condition."""

    table: str | None
    site: str
    row: list[str]
    category: list[str]
    when: str


class Formulas:
    """Writes a problem's derivation in one notation."""

    def __init__(self, problem: Problem, notation: Text) -> None:
        self.problem, self.structure, self.n = problem, problem.structure, notation
        self._tables = {table.name: table for table in self.structure.tables}

    def whole(self) -> str:
        """The counts, the collapsed joint, each conditional and the EM updates."""
        conditionals = [line for block in self.problem.blocks for line in self.conditional(block)]
        return self.n.document([*self.joint(), *conditionals, *self.em_updates()])

    def joint(self) -> Iterator[str]:
        """With the Dirichlet sites integrated out."""
        n = self.n
        yield n.paragraph(
            "Counts, where [condition] is 1 or 0, · sums an index out, and α is the prior:"
        )
        for table in self._tables.values():
            left = n.at(n.of("N", table.name), self._letters(table))
            yield n.equation(left, "=", [self._tally(table, "[{}]")])
        yield from map(n.paragraph, self._conventions())
        factors = []
        for table in self._tables.values():
            row = self._letters(table)[:-1]
            prior = self._prior(table, [*row, ":"])
            counts = n.at(n.of("N", table.name), [*row, ":"])
            ratio = n.ratio(f"B({counts} + {prior})", f"B({prior})", of_sums=False)
            factors.append(n.over(n.product, ",".join(row), ratio) if row else ratio)
        factors += self._products(fixed_only=True)
        yield n.paragraph("\nThe collapsed joint, where B is the multivariate beta function:")
        relation = n.proportional if self.structure.constant else "="
        yield n.equation(f"p({n.words('data, latents')})", relation, factors or ["1"])

    def conditional(self, block: Block) -> Iterator[str]:
        """Of one unit of a block."""
        n, earlier, factors = self.n, list[_Term](), []
        has_products = {
            table
            for link in block.links
            if self._repeats(link, block) is None
            for table in link.tables
        }
        for link in sorted(block.links, key=lambda link: not link.is_apart):
            factors += self._link(link, block, earlier, bool(link.tables & has_products))
        own = ", ".join(f"{n.name(family)}(i)" for family in block.families)
        yield n.paragraph(
            "\nThe conditional of unit i, whose own terms are left out of the counts:"
        )
        yield n.equation(f"p({own} {n.given} {n.words('rest')})", n.proportional, factors or ["1"])
        if has_products:
            yield n.paragraph(
                "Of the earlier terms of unit i, r(e) share the entry of e, and m(e) its row."
            )
        if any(OUTSIDE in link.roles for link in block.links):
            yield n.paragraph("A marked latent is another one in the term, as it stands.")
        if any(len(np.unique(link.units)) < len(block.positions) for link in block.links):
            yield n.paragraph("A term is left out for a unit that it does not touch.")

    def em_updates(self) -> Iterator[str]:
        """For maximum likelihood."""
        n = self.n
        if not self._tables or not self.structure.latents:
            return
        yield n.paragraph("\nThe E-step, at the current tables:")
        yield n.equation(
            f"q({n.words('latents')})", n.proportional, self._products(fixed_only=False) or ["1"]
        )
        yield n.paragraph("The M-step, normalised over the last index. A fit adds α to each sum.")
        for table in self._tables.values():
            left = n.at(n.name(table.name), self._letters(table))
            yield n.equation(left, n.proportional, [self._tally(table, "q({})")])

    def _conventions(self) -> Iterator[str]:
        """What a reader must know of the ranges of the sums and products."""
        structure = self.structure
        if not all(latent.exists.all() for latent in structure.latents):
            yield "A sum or product skips masked places, and takes observed and latent ones apart."
        if any(factor.is_copy.any() for factor in structure.factors):
            yield "A term of weight n stands n times in a sum or product, with the same latents."
        if structure.is_ruled_out.any():
            yield "Where α is 0 the count must be 0, and B leaves that entry out."

    def _link(self, link: Link, block: Block, earlier: list[_Term], as_product: bool) -> list[str]:
        """A link's factors. `earlier` has the terms that these see, and gets their own."""
        n, factor, repeats = self.n, link.factor, self._repeats(link, block)
        as_product = as_product or repeats is None
        element = (
            "e" if as_product or len(link.units) != len(block.positions) * (repeats or 1) else "i"
        )
        inside = max(slot for slot, role in enumerate(link.roles) if role != OUTSIDE)
        parents = self._parents(factor, inside, [role == OUTSIDE for role in link.roles])
        rows = link.by_cell(factor.row_offsets, block.values)
        cancels = link.is_apart and bool((rows == rows[:, :1]).all())
        factors = []
        for site, uses in _voices(factor, apart=not as_product):
            terms = [self._term(factor, use, site, parents, element) for use in uses]
            pairs = [(self._urn(term, earlier, as_product, cancels), term.when) for term in terms]
            body = pairs[0][0] if len(pairs) == 1 else n.cases(pairs)
            over = f"e {n.words(' of ')} i".replace("  ", " ")
            factors.append(n.over(n.product, over, body) if as_product else body)
            earlier += terms
        return factors

    def _urn(self, term: _Term, earlier: list[_Term], as_product: bool, cancels: bool) -> str:
        """(N + α + earlier terms in the entry) / (N + α + earlier terms in the row)."""
        if term.table is None:
            return self._constant(term)
        n, table, sums = self.n, self._tables[term.table], []
        same = [other for other in earlier if other.table == term.table]
        for category, letter in ((term.category, "r"), ([n.anything], "m")):
            place = term.row + category
            parts = [n.at(n.of("N", table.name), place), self._prior(table, place)]
            for other in () if as_product else same:
                theirs = other.row + (other.category if letter == "r" else category)
                differing = [f"{a} = {b}" for a, b in zip(theirs, place, strict=True) if a != b]
                conditions = differing + [other.when] * (other.when != term.when)
                if any(re.fullmatch(r"\d+ = \d+", condition) for condition in conditions):
                    continue
                parts.append(f"[{', '.join(conditions)}]" if conditions else "1")
            sums.append(" + ".join(parts + [f"{letter}(e)"] * as_product))
        return f"({sums[0]})" if cancels else n.ratio(sums[0], sums[1])

    def _term(self, factor: Factor, use: Use, site: str, parents: list[str], element: str) -> _Term:
        n = self.n

        functions = [at for at in use.rows if isinstance(at, tuple)]

        def index(at: Index | tuple[Index, ...], axis: int | str = "") -> str:
            if isinstance(at, tuple):
                return f"{n.of(n.words(f'index{axis}'), site)}({', '.join(map(index, at))})"
            if isinstance(at, int):
                return parents[at]
            if at.endswith("(i)"):
                return f"{n.name(at[:-3])}({element})"
            return element if at == "i" else at

        category = (
            f"{n.name(site)}({element})" if factor.is_observed or not parents else parents[-1]
        )
        when = "" if len(factor.uses) == 1 else n.words(f"{site} uses it".replace("_", " "))
        if use.when:
            when = f"{parents[use.when[0]]} = {n.words(' or ').join(map(str, use.when[1]))}"
        row = [index(at, axis if functions[1:] else "") for axis, at in enumerate(use.rows, 1)]
        return _Term(
            use.table,
            site,
            row,
            [category if use.is_plain else index((*range(len(parents)), "i"), 0)],
            when,
        )

    def _products(self, fixed_only: bool) -> list[str]:
        """Each factor, as a product over its elements."""
        n, products = self.n, []
        for factor, terms in self._every_term():
            pairs = [(self._entry(term, fixed_only), term.when) for term in terms]
            if any(body != "1" for body, _ in pairs):
                body = pairs[0][0] if len(factor.uses) == 1 else n.cases(pairs)
                products.append(n.over(n.product, "i", body))
        return products

    def _entry(self, term: _Term, fixed_only: bool) -> str:
        if term.table is None:
            return self._constant(term)
        return "1" if fixed_only else self.n.at(self.n.name(term.table), term.row + term.category)

    def _tally(self, table: Table, form: str) -> str:
        sums = []
        every = (term for _, terms in self._every_term() for term in terms)
        for term in (term for term in every if term.table == table.name):
            pairs = zip(term.row + term.category, self._letters(table), strict=True)
            conditions = [f"{at} = {letter}" for at, letter in pairs]
            conditions += [term.when] if term.when else []
            sums.append(self.n.over(self.n.total, "i", form.format(", ".join(conditions))))
        return " + ".join(sums) or "0"

    def _every_term(self) -> Iterator[tuple[Factor, list[_Term]]]:
        for factor in self.structure.factors:
            families = factor.families
            marked = [family in families[slot + 1 :] for slot, family in enumerate(families)]
            parents = [f"{name}(i)" for name in self._parents(factor, len(families) - 1, marked)]
            for site, uses in _voices(factor, apart=True):
                yield factor, [self._term(factor, use, site, parents, "i") for use in uses]

    def _parents(self, factor: Factor, own: int, marked: list[bool]) -> list[str]:
        """The parents' names. A marked one bears its distance from the parent number `own`."""
        return [
            self.n.marked(self.n.name(family), slot - own) if marked[slot] else self.n.name(family)
            for slot, family in enumerate(factor.families)
        ]

    def _constant(self, term: _Term) -> str:
        given = f" {self.n.given} {', '.join(term.row)}" if term.row else ""
        return f"P({term.category[0]}{given})"

    def _prior(self, table: Table, place: list[str]) -> str:
        """α at a place, without the row indices that make no difference to it."""
        prior = self.structure.prior[table.entries()]
        matter = [(prior != prior.take([0], axis)).any() for axis in range(prior.ndim - 1)]
        kept = [at for at, matters in zip(place, [*matter, True], strict=True) if matters]
        return self.n.at(self.n.of(self.n.alpha, table.name), kept)

    def _letters(self, table: Table) -> list[str]:
        taken = {
            *self.structure.families,
            *(site for f in self.structure.factors for site in f.sites),
        }
        return [letter for letter in _LETTERS if letter not in taken][: len(table.shape)]

    @staticmethod
    def _repeats(link: Link, block: Block) -> int | None:
        """How many terms to write out for a unit, or None if their number varies."""
        if link.most == 1:
            return 1
        is_regular = (
            len(link.units) == link.most * len(block.positions) and OUTSIDE not in link.roles
        )
        return link.most if is_regular and link.most == len(link.factor.own_uses) else None


def _voices(factor: Factor, apart: bool) -> list[tuple[str, tuple[Use, ...]]]:
    """Each site with its own uses, where that is wanted and can be; or else one for them all."""
    if factor.own_uses and (apart or not factor.sites[1:]):
        return list(zip(factor.sites, factor.own_uses, strict=True))
    stems = {without_number(site) or site for site in factor.sites}
    return [(stems.pop() if len(stems) == 1 else "value", factor.uses)]

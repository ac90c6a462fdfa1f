"""A factorised q as users write it, by site, and as the oracle holds it."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

import numpy as np

from opinionlab.validation.oracles.families import MEAN, TABLE
from opinionlab.validation.oracles.layout import Floats, require_shape
from opinionlab.validation.oracles.mean_field import Factors, MeanField

Q = dict[str, Any]


class Naming:
    """Translates between the two. A site's factor has one or two *parts*, such as loc and scale.

    Attributes:
        sites: the names of all unobserved sites.
    """

    def __init__(self, oracle: MeanField) -> None:
        self.oracle = oracle
        self._space, self._params = oracle.declaration.states, oracle.declaration.params
        self.sites = [*self._space.shapes, *self._params.shapes]

    def shown(self, q: Factors) -> Q:
        """Copies of the factors, by site."""
        parts = {name: self.own(q, name) for name in self.sites}
        return {name: tuple(own) if len(own) > 1 else own[0] for name, own in parts.items()}

    def read(self, given: Any, rest: Factors) -> Factors:
        """Factors by site, with `rest` for other sites, and for padding and labels."""
        if not isinstance(given, Mapping) or given.keys() - set(self.sites):
            found = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise ValueError(f"Expected a dict of some of the sites {self.sites}, not {found}.")
        q = Factors(*map(np.copy, rest))
        for name, factor in given.items():
            views, labels = self._views(q, name), self.labels(name)
            if len(views) > 1 and not (isinstance(factor, tuple | list) and len(factor) == 2):
                raise ValueError(f"The factor of {name!r} must be a pair: ({', '.join(labels)}).")
            for view, part, label in zip(
                views, factor if len(views) > 1 else [factor], labels, strict=True
            ):
                part = np.broadcast_to(part, view.shape) if not np.ndim(part) else np.asarray(part)
                require_shape(f"The {label}", part, view.shape)
                view[...] = part
        is_fixed = self._space.weights == 0
        q.laws[is_fixed] = rest.laws[is_fixed]
        return q

    def own(self, q: Factors, name: str) -> Floats:
        """[part, ...] a copy of one site's factor."""
        return np.array(self._views(q, name))

    def labels(self, name: str) -> list[str]:
        """What to call each part."""
        fields = self._params.families[name].fields if name in self._params.shapes else ["law"]
        return [f"{field} of {name}" for field in fields]

    def mixed(
        self, old: Factors, new: Factors, sites: Iterable[str], index: int | None = None
    ) -> Factors:
        """`old`, with these sites from `new`, or only their factor with this number."""
        q = Factors(*map(np.copy, old))
        for name in sites:
            at = ... if index is None else np.unravel_index(index, self._shape(name))
            for view, source in zip(self._views(q, name), self._views(new, name), strict=True):
                view[at] = source[at]
        return q

    def n_interacting(self, name: str) -> int:
        """How many factors a site has whose optima may depend on each other."""
        is_alone = name in self._params.shapes and not self._is_mean(name)
        return 0 if is_alone else prod(self._shape(name))

    def floor(self, name: str) -> float:
        """The size below which an error in its factor counts absolutely."""
        return 1 if self._is_mean(name) else 1e-6

    def is_proper(self, q: Factors, name: str) -> bool:
        """Whether a site's factor is a distribution, so that others can be updated from it."""
        own = self.own(q, name)
        if name in self._space.shapes:
            return bool((own >= 0).all() and np.allclose(own.sum(axis=-1), 1))
        return bool(np.isfinite(own).all() and (own[self._is_mean(name) :] >= 0).all())

    def _is_mean(self, name: str) -> bool:
        return name in self._params.shapes and self._params.families[name].role is MEAN

    def _shape(self, name: str) -> tuple[int, ...]:
        return (self._space.shapes | self._params.shapes)[name]

    def _views(self, q: Factors, name: str) -> list[Floats]:
        if site := self._space.latents.get(name):
            laws = q.laws[self._space.slices[name]].reshape(*self._shape(name), -1)
            return [laws[..., : site.n_values]]
        family = self._params.families[name]
        first, second = (self._params.held.split(part)[name] for part in q[1:])
        if family.is_pair:
            return [first[..., 1], first[..., 0]]
        return [first] if family.role is TABLE else [first, second]

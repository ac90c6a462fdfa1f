"""Numbers to read off a state and its data, chosen without knowing the model.

Single values show a bias. A sampler that ignores the data, or one site, keeps every single value's
law, so there are also densities, ties within and across sites, and what is large together.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations

import numpy as np

from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.simulation import Replicates, Simulator, Values

Statistic = Callable[[Values], Floats]  # From all sites' values, to a number for each replicate.

MAX_ENTRIES = 64  # Of one site.
MAX_PAIRS = 64  # Of one group of sites.
MAX_SUMMARIES = 24  # That are compared in pairs.


class Quantities:
    """Those of the sites that are known: the data, and what the sampler holds.

    Attributes:
        names: of the quantities that vary among the pilot replicates.
        pilot: [replicate, quantity] their values there.
    """

    def __init__(
        self,
        simulator: Simulator,
        known: list[str],
        own: Mapping[str, Statistic],
        pilot: Replicates,
    ) -> None:
        self._simulator, self._known, self._own = simulator, known, own
        summaries = {n: x for n, x in self._summaries(pilot) if (x != x[0]).any()}
        self._medians = {name: np.median(x) for name, x in list(summaries.items())[:MAX_SUMMARIES]}
        self.names = [name for name, x in self._all(pilot).items() if (x != x[0]).any()]
        self.pilot = self(pilot)

    def __call__(self, replicates: Replicates) -> Floats:
        """[replicate, quantity]."""
        found = self._all(replicates)
        return np.array([found[name] for name in self.names], float).T

    def _all(self, replicates: Replicates) -> dict[str, Floats]:
        found = dict(self._summaries(replicates))
        is_large = {name: found[name] > median for name, median in self._medians.items()}
        for a, b in combinations(is_large, 2):
            found[f"whether {a} and {b} are large together"] = is_large[a] == is_large[b]
        for places, entries, _ in self._sites(replicates.values).values():
            found |= zip(places, entries.T, strict=True)
        for names, ties in self._ties(replicates.values):
            for (i, j), column in list(ties.items())[:MAX_PAIRS]:
                found[f"whether entries {i} and {j} tie in {names}"] = column
        return found

    def _summaries(self, replicates: Replicates) -> Iterator[tuple[str, Floats]]:
        values, sites = replicates.values, self._sites(replicates.values)
        for name, statistic in self._own.items():
            yield name, statistic(values)
        for name in self._known:
            if self._simulator.needs.log_densities[name] <= set(self._known):
                yield f"the log density of {name}", replicates.log_densities[name]
        for names, ties in self._ties(values):
            yield f"the number of ties in {names}", np.sum(list(ties.values()), axis=0)
        for name, (_, classes, is_discrete) in sites.items():
            for other, (_, numbers, _) in sites.items():
                if is_discrete and other != name and numbers.shape == classes.shape:
                    gaps = (numbers[:, :, None] - numbers[:, None].astype(float)) ** 2
                    spread = (gaps * (classes[:, :, None] == classes[:, None])).sum(axis=(1, 2))
                    yield f"the spread of {other} where {name} ties", spread
        for places, entries, is_discrete in sites.values():
            yield from [] if is_discrete else zip(places[:4], entries.T, strict=False)

    def _ties(self, values: Values) -> Iterator[tuple[str, dict[tuple[int, int], Floats]]]:
        """For each discrete site, each pair of one size, and all of one size: where two tie."""
        sites = {n: x for n, (_, x, is_discrete) in self._sites(values).items() if is_discrete}
        for size in sorted({entries.shape[1] for entries in sites.values()} - {0, 1}):
            names = [name for name, entries in sites.items() if entries.shape[1] == size]
            for group in dict.fromkeys([*zip(names), *combinations(names, 2), tuple(names)]):
                entries = np.stack([sites[name] for name in group])
                pairs = sorted(combinations(range(size), 2), key=lambda pair: pair[1] - pair[0])
                ties = {(i, j): (entries[..., i] == entries[..., j]).all(axis=0) for i, j in pairs}
                yield " and ".join(group), ties

    def _sites(self, values: Values) -> dict[str, tuple[list[str], Floats, bool]]:
        """Each known site's places, its [replicate, place] entries, and whether it is discrete.

        Sites of one value that differ only in a number, as a loop makes them, count as one.
        """
        places, entries, kinds = dict[str, list](), dict[str, list](), {}
        for name in self._known:
            variable = self._simulator.variables[name]
            family = name if variable.is_counted.ndim else name.rstrip("0123456789")
            kinds[family] = variable.is_discrete
            for index in np.argwhere(variable.is_counted)[:MAX_ENTRIES].tolist():
                places.setdefault(family, []).append(name + (str(index) if index else ""))
                entries.setdefault(family, []).append(values[name][:, *index])
        return {name: (places[name], np.array(entries[name]).T, kinds[name]) for name in places}

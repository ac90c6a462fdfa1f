"""Which programs NUTS and SVI take, in NumPyro and in Pyro alike.

Both libraries sum out a latent by running the program once, with the latent's values along a new
axis and one value for its whole plate. That is right only if each element of a site depends on the
latents at its own place in the plates, and neither library checks it. So a program is first run
with latents that have such an axis, to see what is done with them and where they arrive.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

Kind = Literal["table", "latent", "observed"]

UNKNOWN_LAW = (
    "must be observed, a Dirichlet without a mask, or a Categorical or Bernoulli in plates"
)
ADVICE = (
    "Let a latent index a table as it is, as in phi[z]; to share it among tokens, nest their plate "
    "in its own"
)
UNBATCHED = (
    "NUTS and SVI cannot take this program: it fails when a latent holds all its values on a new "
    f"first axis. {ADVICE}."
)


class Plate(NamedTuple):
    """A plate. Its `dim` counts from the right."""

    name: str
    dim: int
    size: int


class Origin(NamedTuple):
    """What an array was computed from.

    Attributes:
        tables: Dirichlet sites.
        latents: discrete latent sites.
        misuse: the first operation on the way that cannot be allowed, or nothing.
    """

    tables: frozenset[str] = frozenset()
    latents: frozenset[str] = frozenset()
    misuse: str = ""

    def mixed_by(self, operation: str) -> Origin:
        """After an operation that may move or combine a latent's elements."""
        misuse = (
            f"uses the latent {min(self.latents)!r} through `{operation}`, not element by element. "
            f"{ADVICE}"
        )
        return self._replace(misuse=self.misuse or misuse)

    def cut_by(self, operation: str) -> Origin:
        """After an operation that makes the density jump."""
        misuse = (
            f"jumps with {min(self.tables)!r} through `{operation}`, which no gradient can see: "
            "put a constraint into the concentrations"
        )
        return self._replace(misuse=self.misuse or misuse)


class Site(NamedTuple):
    """A sample site.

    Attributes:
        shape: that of its log probability, in the run where latents have their new axis.
        origin: that of its parameters, mask, scale and observed value.
    """

    kind: Kind
    plates: frozenset[Plate]
    shape: tuple[int, ...] = ()
    origin: Origin = Origin()


def merge(origins: Iterable[Origin]) -> Origin:
    """The origin of what is computed from several arrays."""
    tables, latents, misuses = zip(Origin(), *origins, strict=True)
    misuse = next(filter(None, misuses), "")
    return Origin(frozenset().union(*tables), frozenset().union(*latents), misuse)


def plate_depth(sites: Mapping[str, Site]) -> int:
    """How many axes the plates take."""
    return max((-plate.dim for site in sites.values() for plate in site.plates), default=0)


def plate_shape(site: Site, depth: int) -> tuple[int, ...]:
    """The sizes of a site's plates, with 1 on the other axes."""
    sizes = {plate.dim: plate.size for plate in site.plates}
    return tuple(sizes.get(dim, 1) for dim in range(-depth, 0))


def refusal(name: str, reason: str) -> ValueError:
    """The error for a site that cannot be taken."""
    return ValueError(f"NUTS and SVI cannot take this program: the site {name!r} {reason}.")


def require_summable(sites: Mapping[str, Site], n_values: int) -> None:
    """Refuse unless enumeration gives the likelihood. The latents' new axis was `n_values` long."""
    depth = plate_depth(sites)
    for name, site in sites.items():
        tables, latents, misuse = site.origin
        if site.kind == "table":
            if parents := tables | latents:
                raise refusal(name, f"has a concentration that depends on {min(parents)!r}: fix it")
            continue
        if misuse:
            raise refusal(name, misuse)
        for latent in sorted(latents):
            if outside := sites[latent].plates - site.plates:
                plate = min(outside).name
                raise refusal(name, f"depends on {latent!r}, so it must lie in the plate {plate!r}")
        shape = (
            site.shape if latents else (n_values, *(1,) * (depth - len(site.shape)), *site.shape)
        )
        if shape != (n_values, *plate_shape(site, depth)):
            raise refusal(name, "has an axis that is not one of its plates: give each axis a plate")
    if not any(site.kind == "table" for site in sites.values()):
        raise ValueError("The program has no Dirichlet site to infer.")

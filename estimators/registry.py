"""What the command line, the report and the comparisons know of each model. It imports none."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple


class Family(NamedTuple):
    """Models that share an estimator class.

    Attributes:
        module: where their classes are.
        fits_on, predicts_from: the columns that each of these needs.
        steps, chains: the settings for the length of a fit and for the number of its chains.
        methods: our inference methods, the default first.
    """

    module: str
    fits_on: tuple[str, ...]
    predicts_from: tuple[str, ...]
    steps: str
    chains: str
    methods: tuple[str, ...]


DECLARED = ("nuts", "svi", "pyro-svi")  # The methods that need only a declaration.
TOPICS = Family(
    module="opinionlab.estimators.topics.kinds",
    fits_on=("text",),
    predicts_from=("text",),
    steps="n_sweeps",
    chains="n_chains",
    methods=("gibbs", "blocked", "cvb0", "map-em", *DECLARED),
)
MAPS = Family(
    module="opinionlab.estimators.maps.model",
    fits_on=("user", "item", "text"),
    predicts_from=("user", "item"),
    steps="max_iter",
    chains="n_starts",
    methods=("accelerated-em", "em", "gibbs", *DECLARED),
)


class Entry(NamedTuple):
    """One model.

    Attributes:
        unit: what its perplexity is per.
        is_baseline: whether the papers only compare with it. `evaluate` then does too.
    """

    class_name: str
    family: Family
    unit: str = "word"
    is_baseline: bool = False

    @property
    def estimator(self) -> Any:
        """Its class."""
        return getattr(import_module(self.family.module), self.class_name)

    @property
    def has_twin(self) -> bool:
        """Whether its declaration has a twin in Pyro."""
        name = "tlcm" if self.family is MAPS else self.estimator._structure
        name = f"bi_{name}" if self.unit == "biterm" else name
        return find_spec(f"opinionlab.models.pyro_twins.{name}") is not None


MODELS = {
    "ljst": Entry("LJST", TOPICS),
    "bi-ljst": Entry("BiLJST", TOPICS, unit="biterm"),
    "tlcm": Entry("TLCM", MAPS),
    "jst": Entry("JST", TOPICS, is_baseline=True),
    "reverse-jst": Entry("ReverseJST", TOPICS, is_baseline=True),
    "tsm": Entry("TSM", TOPICS, is_baseline=True),
}
PAPERS_MODELS = tuple(name for name, model in MODELS.items() if not model.is_baseline)


def entry(name: str) -> Entry:
    """The model that the command line calls by this name."""
    if name not in MODELS:
        raise ValueError(f"The model must be one of {', '.join(MODELS)}, not {name!r}.")
    return MODELS[name]


def entry_of(estimator: Any) -> Entry:
    """The model of which this is an instance."""
    return next(model for model in MODELS.values() if isinstance(estimator, model.estimator))

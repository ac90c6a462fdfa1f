"""Tests run in float64, with seeded property tests and real data only where it is provided."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["JAX_ENABLE_X64"] = "1"
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # Tiny programs are mostly compile time.
os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

WITHOUT_KERNELS = ("corpus", "analysis", "models", "checks", "oracles", "paths")


def pytest_collection_modifyitems(items):
    """The first of two workers starts on tests without kernels, while the other compiles them."""
    items.sort(key=lambda item: item.path.parent.name not in WITHOUT_KERNELS)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that OPINIONLAB_DATA names."""
    folder = os.environ.get("OPINIONLAB_DATA")
    if not folder:
        pytest.skip("OPINIONLAB_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def hotels():
    from opinionlab.models.examples import hotel_reviews

    return hotel_reviews(600, seed=1).table


@pytest.fixture(scope="session")
def gear():
    from opinionlab.models.examples import gear_reviews

    return gear_reviews(900, 60, 36, seed=1).table


@pytest.fixture(scope="session")
def ljst(hotels):
    """Fitted to the first 400 hotel reviews. Tests must not change it."""
    from opinionlab import LJST

    return LJST(5, 3, n_chains=2, n_sweeps=120).fit(hotels[:400])


@pytest.fixture(scope="session")
def tlcm(gear):
    """Fitted to the first 750 reviews of gear. Tests must not change it."""
    from opinionlab import TLCM

    return TLCM((2, 2), (2, 3), language=None).fit(gear[:750])

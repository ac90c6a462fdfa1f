"""Tests run in float64, with seeded property tests and real data only where it is provided."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["JAX_ENABLE_X64"] = "1"
os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that OPINIONLAB_DATA names."""
    folder = os.environ.get("OPINIONLAB_DATA")
    if not folder:
        pytest.skip("OPINIONLAB_DATA is not set")
    return Path(folder)

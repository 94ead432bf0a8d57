import importlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def need():
    """Import an optional package. In the full tier a missing one fails instead of skipping."""
    return importlib.import_module if os.environ.get("XRISE_TEST_ALL") else pytest.importorskip


@pytest.fixture(scope="session")
def outside_data():
    """The folder with the case study, its reference values and real grids."""
    if not os.environ.get("XRISE_DATA"):
        pytest.skip("set XRISE_DATA to check against outside data")
    return Path(os.environ["XRISE_DATA"])

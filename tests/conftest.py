import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which the repository does not hold."""
    if not os.environ.get("NEARFOLD_DATA"):
        pytest.skip("NEARFOLD_DATA is not set")
    return Path(os.environ["NEARFOLD_DATA"])

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which the repository does not hold."""
    if not os.environ.get("NEARFOLD_DATA"):
        pytest.skip("NEARFOLD_DATA is not set")
    return Path(os.environ["NEARFOLD_DATA"])


@pytest.fixture
def cluster():
    """A Dask client of two single-threaded worker processes on loopback. Dead workers restart."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            worker_dashboard_address=None,
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client

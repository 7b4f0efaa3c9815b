import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    """Two workers, each a process of its own."""
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path_factory.mktemp("workers"),
    )
    # By default a cluster gives up on a worker that is down 15 s after it was first lost, which
    # happens when tests kill the same one twice.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": "1 day"})
    with patient, cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def small_messages():
    """Make tables of a few thousand rows too large to move to one worker."""
    with dask.config.set({"dtrs.message-size": 16_000}):
        yield

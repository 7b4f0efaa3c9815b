import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="package")
def _one_openmp_thread():
    """scikit-learn's threads spin while they wait, which is slow on small data and busy cores."""
    with threadpool_limits(1, "openmp"):
        yield

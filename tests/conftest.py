import pytest
from hypothesis import HealthCheck, settings

import mlirjit as mj

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLIRJIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["native", "reference"])
def either_compile(request):
    """Runs a test on the native path and on the pure-Python one."""
    return mj.compile if request.param == "native" else mj.reference.compile


@pytest.fixture
def threads():
    """Sets the number of threads, for this test alone."""
    before = mj.get_num_threads()
    yield mj.set_num_threads
    mj.set_num_threads(before)

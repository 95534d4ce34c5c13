import os

import pytest

from wonted import methods

# The tests run a process on each core. Threads on top of that spin while they wait for each other,
# which makes PyTorch's small operations many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _own_table_of_methods():
    """A method that one test registers is unknown to the next."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "_METHODS", dict(methods._METHODS))
        yield

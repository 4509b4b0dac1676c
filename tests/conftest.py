import os
import threading
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, one on each core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_ALWAYS = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "database": None}
settings.register_profile("quick", max_examples=40, derandomize=True, **_ALWAYS)
settings.register_profile("thorough", max_examples=1000, derandomize=False, **_ALWAYS)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def no_nested_transactions():
    """A second connection waits for any writer, who waits for the first: a deadlock, but seldom."""
    from leaktrace.vault.database import Database

    transaction, held = Database.transaction, set()

    @contextmanager
    def checked(records, **options):
        mine = threading.get_ident(), records
        assert mine not in held, "one thread has two transactions open on the records"
        held.add(mine)
        try:
            with transaction(records, **options) as db:
                yield db
        finally:
            held.discard(mine)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "transaction", checked)
        yield

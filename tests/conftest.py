import os

from hypothesis import HealthCheck, settings

# Tests run side by side, one on each core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

_ALWAYS = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "database": None}
settings.register_profile("quick", max_examples=40, derandomize=True, **_ALWAYS)
settings.register_profile("thorough", max_examples=1000, derandomize=False, **_ALWAYS)
settings.load_profile("quick")

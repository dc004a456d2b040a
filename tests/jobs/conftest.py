import pytest
from driver import BACKEND, Driver
from hypothesis import HealthCheck, Phase, settings

# Every example starts the program, so they are few, seeded and not shrunk.
settings.register_profile(
    "program",
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("program")


@pytest.fixture
def gpubatch(tmp_path):
    return Driver(tmp_path)


def pytest_report_header():
    return f"gpubatch back end: {BACKEND}"

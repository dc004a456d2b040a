from pathlib import Path

import pytest
from driver import BACKEND, LATE, PROGRAM, Driver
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


@pytest.fixture
def faulty(tmp_path):
    return Driver(tmp_path, f"{PROGRAM}-faulty")


@pytest.fixture
def tensor(tmp_path, tensor_cores):
    """The program on tensor cores: real ones on a GPU, and imitated ones on the CPU."""
    if BACKEND == "cpu":
        return Driver(tmp_path, f"{PROGRAM}-faulty", {"FAULT_TENSOR": "1"})
    if not tensor_cores:
        pytest.skip("this GPU runs no tensor kernel")
    return Driver(tmp_path)


@pytest.fixture
def compiling(tmp_path):
    """The program with a compiler: NVRTC on a GPU, and an imitation on the CPU."""
    if BACKEND == "cpu":
        return Driver(tmp_path, f"{PROGRAM}-faulty", {"FAULT_COMPILER": str(Path(__file__).with_name("warps.hpp"))})
    return Driver(tmp_path)


@pytest.fixture(scope="session")
def tensor_cores(tmp_path_factory):
    driver = Driver(tmp_path_factory.mktemp("probe"))
    square = {"op": "generate", "rows": 2, "columns": 2}
    driver.compute({"a": square, "p": {"op": "matmul", "a": "a", "b": "a", "method": "tensor"}})
    return driver.step_report("p")["method"] == "tensor"


def pytest_report_header():
    return f"gpubatch back end: {BACKEND}" + ", late" * LATE

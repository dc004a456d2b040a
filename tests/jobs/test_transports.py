"""Each transport gives one rank's bits, and fails cleanly. Without a GPU, gpubatch-faulty imitates peer and nccl."""

import errno
import json

import numpy as np
import pytest
from checks import assert_all_same, random_array
from driver import BACKEND, PROGRAM, SECONDS, TRANSPORTS, Driver, fault

EXCHANGES = {
    "a": {"op": "generate", "rows": 301, "columns": 1203, "pattern": "normal"},
    "stack": {"op": "generate", "frames": 2, "rows": 23, "columns": 17, "channels": 3},
    "turned": {"op": "transpose", "input": "a"},
    "stack_turned": {"op": "transpose", "input": "stack"},
    "shifted": {"op": "copy", "input": "a", "rows": "150:", "columns": "7:"},
    "wide_halo": {"op": "mean", "input": "stack", "size": "41x3", "boundary": "wrap"},
    "iterated": {"op": "mean", "input": "a", "iterations": 70, "boundary": "wrap"},
    "product": {"op": "matmul", "a": "a", "b": "turned", "method": "tiled"},
    "row": {"op": "copy", "input": "a", "rows": "-1:"},
    "broadcast": {"op": "eval", "formula": "a - row"},
    # Under a small budget, a panel of this lies with one rank, and the others relay it.
    "tall": {"op": "generate", "rows": 4000, "columns": 300},
    "thin": {"op": "generate", "rows": 9, "columns": 4000},
    "relayed": {"op": "matmul", "a": "thin", "b": "tall", "method": "tiled"},
}
TURN = {"t": {"op": "transpose", "input": "in.h5", "output": "out.h5"}}
ARRAY = random_array(np.random.default_rng(0), (300, 200), "float32")
imitated = pytest.mark.skipif(BACKEND != "cpu", reason="the fault is planted in the imitation")


def through(folder, transport, **variables):
    driver = Driver(folder, f"{PROGRAM}-faulty", variables, transport)
    driver.save(a=ARRAY)
    return driver


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return Driver(tmp_path_factory.mktemp("alone")).compute(EXCHANGES)


def label(transport, ranks):
    if transport != "mixed":
        return transport
    return "peer" if ranks == 2 else "peer+nccl"


@pytest.mark.parametrize(("ranks", "flags"), [(2, []), (3, ["--device-memory=3M"]), (4, ["--verify"])])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_same_bits(tmp_path, alone, transport, ranks, flags):
    driver = through(tmp_path, transport, FAULT_LATE="1")
    assert_all_same(driver.compute(EXCHANGES, *flags, ranks=ranks), alone)
    assert driver.report()["transport"] == label(transport, ranks)


@pytest.mark.parametrize("nodes", ["aaaa", "aabb", "abcd"])
def test_the_cpu_through_windows_and_mpi(faulty, nodes):
    job = EXCHANGES | {"b": {"op": "generate", "rows": 1203, "columns": 3500}}
    job["strips"] = {"op": "matmul", "a": "a", "b": "b"}
    want = faulty.compute(job, backend="cpu")
    assert_all_same(faulty.compute(job, ranks=4, backend="cpu", env={"FAULT_NODES": nodes}), want)


def sent_by_mpi(run):
    return sum(int(line.split()[1]) for line in run.err.splitlines() if line.startswith("sent "))


def test_a_window_spares_mpi_and_its_lack_is_noted(tmp_path):
    driver = through(tmp_path, "host", FAULT_TRAFFIC="1")
    run = driver.run(TURN, ranks=2)
    assert "shared memory" not in run.err
    without = driver.run(TURN, ranks=2, env=fault("window", errno.ENOSYS, 1))
    assert "exchange through MPI, and not through shared memory: cannot make shared memory" in without.err
    assert sent_by_mpi(without) - sent_by_mpi(run) > 0.9 * ARRAY.nbytes / 4
    assert_all_same(driver.load(), {"t": ARRAY.T})


def test_nccl_is_opened_only_where_it_repays(tmp_path):
    driver = through(tmp_path, "mixed", FAULT_NODES="ab")
    del driver.variables["FAULT_BUSY"]
    driver.run(TURN, "--report=report.json", ranks=2)
    assert driver.report()["transport"] == "host"

    def planned(side):
        job = {"a": {"op": "generate", "rows": side, "columns": side}, "t": TURN["t"] | {"input": "a"}}
        return json.loads(driver.run(job, "--plan", "--report=-", ranks=2).out)["plan"]["transport_bytes"]

    assert planned(64_000)["device"] == 0 < planned(67_000)["device"]


def test_the_plan_counts_the_buffers(tmp_path):
    job = {"a": {"op": "generate", "rows": 4000, "columns": 4000}, "t": TURN["t"] | {"input": "a"}}

    def plan(transport, ranks):
        run = through(tmp_path, transport).run(job, "--plan", "--report=-", f"--ranks={ranks}")
        return json.loads(run.out)["plan"]

    one, host, nccl = plan("host", 1), plan("host", 2), plan("nccl", 2)
    assert one["transport_bytes"] == {"device": 0, "host": 0}
    assert 0 < host["transport_bytes"]["host"] < host["peak_bytes"]["host"]
    assert nccl["transport_bytes"]["device"] > host["transport_bytes"]["device"] == 0
    if BACKEND == "cuda":
        assert nccl["peak_bytes"]["device"] - host["peak_bytes"]["device"] == nccl["transport_bytes"]["device"]


@pytest.mark.parametrize("transport", ["peer", "nccl"])
def test_the_cpu_has_only_the_host(tmp_path, transport):
    gpubatch = Driver(tmp_path, transport=None)
    gpubatch.save(a=ARRAY)
    message = gpubatch.refuse(TURN, f"--transport={transport}", ranks=2)
    assert f"transport = {transport}, but that joins GPUs" in message
    batch = {"job": {"foreach": "in.h5", "transport": transport}, "t": TURN["t"] | {"input": "${FILE}"}}
    assert "that joins GPUs" in gpubatch.refuse(batch)


def test_peer_is_refused_between_nodes(tmp_path):
    run = through(tmp_path, "peer", FAULT_NODES="ab").run(TURN, ranks=2, status=2)
    assert run.errors == ["gpubatch: transport = peer, but the ranks are on several nodes; auto uses peer within each"]


@imitated
@pytest.mark.parametrize(
    ("transport", "call", "words", "left"),
    [
        ("peer", "import", "on rank 1, the device failed to map memory", "peer+nccl+host"),
        ("peer", "garble", "a test pattern from rank 0 did not reach rank 1 whole", "peer+nccl+host"),
        ("nccl", "load network", "the network's library is missing", "peer+host"),
        ("nccl", "open network", "the network does not open", "peer+host"),
        ("nccl", "trade", "on rank 1, the network failed", "peer+host"),
    ],
)
def test_auto_falls_back_and_a_named_one_refuses(tmp_path, transport, call, words, left):
    planted = fault(call, errno.EIO, 1)
    driver = through(tmp_path, transport)
    run = driver.run(TURN, ranks=3, status=2, env=planted, timeout=SECONDS)
    assert (len(run.errors), sorted(driver.files())) == (1, ["in.h5", "job.ini"])
    assert f"transport = {transport}, but {words}" in run.errors[0]
    driver = through(tmp_path, "mixed")
    run = driver.run(TURN, "--report=report.json", ranks=3, env=planted, timeout=SECONDS)
    assert f"using transport = host where {transport} does not work: {words}" in run.err
    assert driver.report()["transport"] == left
    assert_all_same(driver.load(), {"t": ARRAY.T})


@imitated
def test_any_group_of_a_batch_tells_of_its_fallback(tmp_path):
    driver = through(tmp_path, "mixed")
    job = {"job": {"foreach": "in.h5", "ranks_per_item": 2}, "t": TURN["t"] | {"input": "${FILE}"}}
    run = driver.run(job, "--report=report.json", ranks=4, env=fault("import", errno.EIO, 3))
    assert run.err.count("where peer does not work: on rank 3,") == 1
    assert driver.report()["transport"] == "peer+host"


@pytest.mark.skipif(BACKEND != "cuda", reason="needs NCCL")
def test_nccl_refuses_ranks_on_one_gpu(gpubatch):
    gpubatch.save(a=ARRAY)
    same_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
    run = Driver(gpubatch.folder, transport=None).run(TURN, "--transport=nccl", ranks=2, status=2, env=same_gpu)
    assert len(run.errors) == 1
    assert "transport = nccl, but NCCL failed: Duplicate GPU" in run.errors[0]


ENDLESS = {"s": {"op": "median", "input": "in.h5", "iterations": 10**9, "output": "out.h5"}}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_failed_or_dead_rank_ends_the_job(tmp_path, transport):
    driver = through(tmp_path, transport)
    run = driver.run_into(fault("kernel", errno.EIO, 2, 400), ENDLESS, ranks=3)
    assert (run.status, run.errors) == (1, ["gpubatch: [s]: the device failed in filter"])
    assert sorted(driver.files()) == ["in.h5", "job.ini"]
    run = driver.run_into(fault("kernel", "kill", 2, 400), ENDLESS, ranks=3)
    assert run.status != 0
    assert len(run.errors) <= 1
    assert not (tmp_path / "out.h5").exists()


@imitated
@pytest.mark.parametrize(
    ("transport", "call", "at", "words"),
    [("peer", "import", 4, "the device failed to map memory"), ("nccl", "trade", 9, "the network failed")],
)
def test_a_transport_that_fails_midway(tmp_path, transport, call, at, words):
    run = through(tmp_path, transport).run(
        ENDLESS, ranks=3, status=1, timeout=SECONDS, env=fault(call, errno.EIO, 1, at)
    )
    assert run.errors == [f"gpubatch: [s]: {words}"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_group_goes_on_after_a_failed_item(tmp_path, transport):
    driver = through(tmp_path, transport)
    arrays = {name: ARRAY[:rows] for name, rows in [("a", 20), ("b", 300), ("c", 150)]}
    for name, array in arrays.items():
        driver.save(f"item_{name}.h5", a=array)
    job = {
        "job": {"foreach": "item_*.h5", "ranks_per_item": 3},
        "smooth": {"op": "median", "input": "${FILE}", "iterations": 30},
        "t": {"op": "transpose", "input": "smooth", "output": "o/${STEM}.h5"},
    }
    driver.run(job, "--report=report.json", ranks=3, status=1, env=fault("kernel", errno.EIO, 1, 9))
    assert [item["status"] for item in driver.report()["items"]] == ["failed", "ok", "ok"]
    got = {name: driver.load(f"o/item_{name}.h5")["t"] for name in "bc"}
    Driver(tmp_path).run(job, "--ranks-per-item=1")
    assert_all_same(got, {name: driver.load(f"o/item_{name}.h5")["t"] for name in "bc"})


def test_many_arrays_are_lent_and_freed(tmp_path):
    """The imitation aborts if memory is freed while another rank has it mapped."""
    job = {f"a{i}": {"op": "generate", "rows": 20 + i % 7, "columns": 30 + i, "seed": i} for i in range(80)}
    job |= {f"t{i}": {"op": "transpose", "input": f"a{i}"} for i in range(80)}
    got = through(tmp_path, "peer").compute(job, ranks=2)
    assert_all_same({i: got[f"t{i}"] for i in range(80)}, {i: got[f"a{i}"].T for i in range(80)})

"""Runs the real program. The environment says which:

GPUBATCH            the program (default: gpubatch on the PATH), with gpubatch-faulty beside it
GPUBATCH_BACKEND    cpu (default), cuda, or late: the CPU in gpubatch-faulty, with queues that run late
GPUBATCH_TRANSPORT  peer, nccl, host, or mixed: as on nodes of two ranks. On the CPU, gpubatch-faulty imitates them.
GPUBATCH_WRAPPER    a command to run each rank under, such as compute-sanitizer
MPIRUN              the launcher (default: mpirun)
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import h5py

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.path.abspath(shutil.which(os.environ.get("GPUBATCH", "gpubatch")) or "gpubatch")
LATE = os.environ.get("GPUBATCH_BACKEND") == "late"
BACKEND = "cpu" if LATE else os.environ.get("GPUBATCH_BACKEND", "cpu")
TRANSPORT = os.environ.get("GPUBATCH_TRANSPORT")
TRANSPORTS = ["host", "peer", "nccl", "mixed"]
WRAPPER = shlex.split(os.environ.get("GPUBATCH_WRAPPER", ""))
MPIRUN = shlex.split(os.environ.get("MPIRUN", "mpirun"))
OPEN_MPI = "HYDRA" not in subprocess.getoutput(shlex.join([MPIRUN[0], "--version"]))
RANKS = [1, 2, 3, 4, 7]
LONGEST_RUN = 240  # in seconds
SECONDS = LONGEST_RUN if WRAPPER else 10  # within which a failure must end a job

ENVIRONMENT = {
    "GPUBATCH_POISON": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_orte_execute_quiet": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",
    "OMP_WAIT_POLICY": "passive",
    **({"FAULT_LATE": "1"} if LATE else {}),
}

# NCCL refuses two ranks on one GPU, unless each claims a host of its own. They then talk over loopback.
AS_OWN_HOST = ["sh", "-c", 'NCCL_HOSTID=rank${OMPI_COMM_WORLD_RANK:-$PMI_RANK} exec "$0" "$@"']
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


def transport_variables(transport):
    variables = {"FAULT_NODES": "aabbccdd", "FAULT_BUSY": "1"} if transport == "mixed" else {}
    if BACKEND == "cpu" and transport in ("peer", "nccl", "mixed"):
        variables["FAULT_LINKS"] = "peer nccl" if transport == "mixed" else transport
    return variables


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def errors(self):
        """The program's own lines on standard error, without warnings."""
        return [line for line in self.err.splitlines() if line.startswith("gpubatch: ") and "warning: " not in line]


def job_text(steps):
    """INI text from {step: {key: value}}."""
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()) for name, keys in steps.items()
    )


def fault(call, effect, rank=0, at=1):
    """The environment that plants a fault in gpubatch-faulty."""
    return {"FAULT_CALL": call, "FAULT_EFFECT": str(effect), "FAULT_RANK": str(rank), "FAULT_AT": str(at)}


class Driver:
    def __init__(self, folder, program=None, variables=None, transport=TRANSPORT):
        self.folder, self.transport = folder, transport
        self.variables = transport_variables(transport) | (variables or {})
        self.program = program or (f"{PROGRAM}-faulty" if LATE or transport_variables(transport) else PROGRAM)

    def command(self, arguments, ranks):
        """With ranks=None there is no launcher."""
        launcher = [*MPIRUN, "-np", str(ranks)] if ranks else []
        if self.transport in ("nccl", "mixed") and BACKEND == "cuda":
            launcher += AS_OWN_HOST
        if self.transport not in (None, "mixed") and f"--backend={BACKEND}" in arguments:
            arguments = [f"--transport={self.transport}", *arguments]
        return [*launcher, *WRAPPER, self.program, *map(str, arguments)]

    def environment(self, extra=None):
        # Launchers that share a session folder race to remove it.
        own = {
            "OMPI_MCA_orte_tmpdir_base": str(self.folder.parent),
            "GPUBATCH_CACHE": str(self.folder.parent / "kernels"),
        }
        inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
        return {**inherited, **ENVIRONMENT, **LOOPBACK, **own, **self.variables, **(extra or {})}

    def call(self, *arguments, ranks=None, status=0, env=None, timeout=LONGEST_RUN, **options):
        done = subprocess.run(
            self.command(arguments, ranks),
            cwd=self.folder,
            env=self.environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=False,
            **options,
        )
        run = Run(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert status is None or run.status == status, run.err + run.out
        return run

    def write_job(self, job):
        text = job_text(job) if isinstance(job, dict) else job
        (self.folder / "job.ini").write_bytes(text if isinstance(text, bytes) else text.encode())

    def run(self, job, *flags, backend=BACKEND, **options):
        self.write_job(job)
        return self.call(f"--backend={backend}", *flags, "job.ini", **options)

    @contextmanager
    def start(self, job, *flags, ranks=None, env=None, stderr=None):
        """The job in the background, until the block ends."""
        self.write_job(job)
        command = self.command([f"--backend={BACKEND}", *flags, "job.ini"], ranks)
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment(env),
            stdin=subprocess.DEVNULL,
            stderr=stderr,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def run_into(self, planted, job, ranks):
        """Runs a job that must end within SECONDS of its planted fault. On a busy GPU, starting can take longer."""
        with NamedTemporaryFile() as file, self.start(job, ranks=ranks, env=planted, stderr=file) as process:
            log, deadline = Path(file.name), time.monotonic() + LONGEST_RUN
            while process.poll() is None and b"planted\n" not in log.read_bytes() and time.monotonic() < deadline:
                time.sleep(0.01)
            run = Run(process.wait(SECONDS), "", log.read_text())
        assert "planted\n" in run.err, run.err
        return run

    def refuse(self, job, *flags, **options):
        """Runs a job that must be refused without a trace, and returns its message."""
        self.write_job(job)
        before = self.files()
        run = self.run(job, "--quiet", *flags, status=2, backend="cpu", **options)
        assert self.files() == before
        assert len(run.errors) == 1, run.err
        return run.errors[0]

    def read(self, names, *flags, **options):
        """What each of these inputs is read as."""
        got = self.compute({f"r{i}": {"op": "copy", "input": name} for i, name in enumerate(names)}, *flags, **options)
        return {name: got[f"r{i}"] for i, name in enumerate(names)}

    def object_to(self, name, **keys):
        """Why an input is refused, or fails as it is read. Nothing may be written."""
        job = {"c": {"op": "copy", "input": name, **keys, "output": "never.h5"}}
        run = self.run(job, "--quiet", status=None, backend="cpu", timeout=SECONDS)
        assert (run.status in (1, 2), len(run.errors), list(self.folder.glob("*never*"))) == (True, 1, []), run.err
        return run.errors[0]

    def files(self):
        """Everything in the folder, hidden files too, with its contents."""
        return {
            str(path.relative_to(self.folder)): path.read_bytes() if path.is_file() else None
            for path in self.folder.rglob("*")
        }

    def save(self, name="in.h5", **arrays):
        with h5py.File(self.folder / name, "w") as file:
            for key, array in arrays.items():
                file[key] = array

    def load(self, name="out.h5"):
        with h5py.File(self.folder / name, "r") as file:
            return {key: item[()] for key, item in file.items() if isinstance(item, h5py.Dataset)}

    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def step_report(self, name):
        return next(step for step in self.report()["steps"] if step["name"] == name)

    def compute(self, steps, *flags, **options):
        """Runs the steps and returns all their results. Many cases share one job, since starting MPI is slow."""
        (self.folder / "out.h5").unlink(missing_ok=True)
        steps = {name: {**keys, "output": "out.h5"} for name, keys in steps.items()}
        self.run(steps, "--report=report.json", *flags, **options)
        return self.load()


@contextmanager
def held_up(site, job, *flags, env):
    """Starts a job that waits at its planted fault until the block ends. The Run is filled in after that."""
    (site.folder.parent / "held.ini").write_text(job_text(job))
    command = site.command(["--backend=cpu", "--quiet", "--threads=1", *flags, "../held.ini"], 3)
    sign, run = site.folder.parent / "waiting", Run(None, "", "")
    with subprocess.Popen(command, cwd=site.folder, env=site.environment(env), stderr=subprocess.PIPE) as process:
        try:
            while not sign.exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield run
        finally:
            sign.unlink(missing_ok=True)
            run.err = process.communicate(timeout=SECONDS)[1].decode()
            run.status = process.returncode

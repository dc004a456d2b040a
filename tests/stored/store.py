"""Has a release write what later ones must still open: GPUBATCH=PROGRAM python3 store.py SOURCE-TREE NEW-FOLDER

PROGRAM is built from the release's SOURCE-TREE, with gpubatch-faulty beside it. test_stored.py reads the folder.
"""

import json
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "jobs"))

import h5py
import numpy as np
import pngs
from checks import random_array
from driver import PROGRAM, Driver, fault, job_text
from stored import digests, set_input_times

KEPT = {"checkpoint": "saved/${NAME}", "resume": "yes"}
JOBS = {
    "output": {
        "soft": {"op": "gaussian", "input": "in/picture.png", "sigma": 1, "output": "output.h5, output.png"},
        "frames": {"op": "generate", "frames": 2, "rows": 5, "columns": 3, "compress": 4, "output": "output.h5"},
    },
    "batch": {
        "job": {"foreach": "in/*", "resume": "yes"},
        "soft": {"op": "mean", "input": "${FILE}", "output": "batch/${STEM}.h5"},
        "first": {"op": "copy", "input": "soft", "frames": 0},
        "drawn": {"op": "render", "input": "first", "output": "batch/${STEM}.png"},
    },
    "filter": {
        "job": KEPT,
        "raw": {"op": "copy", "input": "in/raw.h5", "output": "filter.h5"},
        "worn": {"op": "mean", "input": "in/virtual.h5", "size": 5, "iterations": 9, "output": "filter.h5"},
    },
    "rounded": {
        "job": KEPT,
        "big": {"op": "generate", "rows": 9, "columns": 9, "pattern": "ramp", "dtype": "int32"},
        "worn": {"op": "mean", "input": "big", "size": 5, "iterations": 9, "dtype": "float32", "output": "rounded.h5"},
    },
}


def save_inputs(driver):
    rng = np.random.default_rng(0)
    array = random_array(rng, (12, 10), "float32")
    for name in ("in", "parts"):
        (driver.folder / name).mkdir()
    (driver.folder / "in/picture.png").write_bytes(pngs.encode(random_array(rng, (12, 10, 4), "uint8")))
    driver.save("in/plain.h5", a=array)
    driver.save("parts/data.h5", a=array + 1)
    driver.save("parts/middle.h5", a=h5py.ExternalLink("data.h5", "/a"))
    driver.save("in/link.h5", a=h5py.ExternalLink("../parts/middle.h5", "/a"))
    (driver.folder / "parts/raw.bin").write_bytes((array + 2).tobytes())
    with h5py.File(driver.folder / "in/raw.h5", "w") as file:
        file.create_dataset("a", array.shape, "float32", external=[("parts/raw.bin", 0, array.nbytes)])
    layout = h5py.VirtualLayout((3, *array.shape), "float32")
    for i, name in enumerate(["../parts/data.h5", "plain.h5", "../parts/data.h5"]):
        layout[i] = h5py.VirtualSource(name, "a", array.shape)
    with h5py.File(driver.folder / "in/virtual.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    set_input_times(driver.folder)


def store_files(driver):
    save_inputs(driver)
    for name, job in JOBS.items():
        (driver.folder / f"{name}.ini").write_text(job_text(job))
        stops = fault("kernel", "usr1", at=4) | {"NAME": name} if job.get("job") is KEPT else None
        driver.call("--backend=cpu", f"{name}.ini", status=75 if stops else 0, env=stops)


def store_examples(driver, source):
    for name in ("jobs", "data"):
        shutil.copytree(source / name, driver.folder / name, ignore=shutil.ignore_patterns("*.sbatch", "*.py"))
    results = {}
    for job in sorted(driver.folder.glob("jobs/*")):
        driver.call("--backend=cpu", job)
        results[job.name] = digests(driver.folder / "out")
        shutil.rmtree(driver.folder / "out")
    (driver.folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")


def main():
    source, folder = (Path(word).resolve() for word in sys.argv[1:])
    folder.mkdir()
    driver = Driver(folder, f"{PROGRAM}-faulty")
    store_files(driver)
    store_examples(driver, source)


if __name__ == "__main__":
    main()

"""What tests/stored/store.py and the tests of its files share."""

import hashlib
import os

import h5py
import numpy as np
from PIL import Image


def set_input_times(folder):
    """Stamps hold the inputs' times, which git does not keep."""
    for path in [*folder.glob("in/*"), *folder.glob("parts/*")]:
        os.utime(path, (1_700_000_000, 1_700_000_000))


def arrays_in(path):
    if path.suffix == ".png":
        with Image.open(path) as image:
            return {"": np.asarray(image)}
    with h5py.File(path) as file:
        return {f":/{name}": file[name][()] for name in file}


def digests(folder):
    """Of the type, the shape and the bits of every array below the folder."""
    return {
        f"{path.relative_to(folder)}{name}": f"{array.dtype} {array.shape} {hashlib.sha256(array).hexdigest()}"
        for path in sorted(folder.rglob("*.*"))
        for name, array in arrays_in(path).items()
    }

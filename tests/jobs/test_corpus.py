"""Files made by other programs. GPUBATCH_CORPUS names their folder, which holds one for each format."""

import os
import re
import warnings
from pathlib import Path

import h5py
import netcdfs
import numpy as np
import pngs
import pytest
import reference
import tifffile
from checks import assert_all_same, assert_same_bits, assert_within
from PIL import Image

CORPUS = Path(os.environ.get("GPUBATCH_CORPUS", "")).resolve()
pytestmark = pytest.mark.skipif(not os.environ.get("GPUBATCH_CORPUS"), reason="GPUBATCH_CORPUS is not set")


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_photograph_and_the_weights_of_a_network(gpubatch, ranks):
    photo, network = CORPUS / "png/astronaut.png", CORPUS / "hdf5/keras_weights.h5"
    layers = ["/dense_1/dense_1_W", "/dense_2/dense_2_W"]
    steps = {
        "blurred": {"op": "mean", "input": photo, "size": 9},
        "product": {"op": "matmul", "a": f"{network}:{layers[0]}", "b": f"{network}:{layers[1]}"},
    }
    got = gpubatch.compute(steps, ranks=ranks)
    with Image.open(photo) as image:
        assert_same_bits(got["blurred"], reference.mean(np.asarray(image), (9, 9)))
    with h5py.File(network, "r") as file:
        a, b = (file[layer][()] for layer in layers)
    assert_within(got["product"], a.astype("float64") @ b, reference.product_bound(a, b, "float32"))
    assert_all_same(got, gpubatch.compute(steps, backend="cpu"))


def colour_chunks(data):
    return [chunk for chunk in pngs.chunks(data) if chunk[0] in (b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP")]


def test_every_png(gpubatch):
    paths = {f"p{i}": path for i, path in enumerate(sorted(CORPUS.glob("png/*.png")))}
    assert paths
    want = {name: pngs.decode(path.read_bytes()) for name, path in paths.items()}
    steps = {name: {"op": "copy", "input": path} for name, path in paths.items()}
    assert_all_same(gpubatch.compute(steps, ranks=1, backend="cpu"), want, paths)
    (gpubatch.folder / "out.h5").unlink()
    gpubatch.run({name: {**steps[name], "output": f"out.h5, {name}.png"} for name in steps}, ranks=3, backend="cpu")
    assert_all_same(gpubatch.load(), want, paths)
    for name, path in paths.items():
        written = (gpubatch.folder / f"{name}.png").read_bytes()
        assert colour_chunks(written) == colour_chunks(path.read_bytes()), path
        assert_same_bits(pngs.decode(written), want[name], path)


def links_below(group, prefix=""):
    """Yields each path that is not a group, with its dataset, or None if that cannot be opened."""
    for name in group:
        try:
            item = group[name]
        except (KeyError, OSError):
            item = None
        if isinstance(item, h5py.Group):
            yield from links_below(item, f"{prefix}/{name}")
        elif not isinstance(item, h5py.Datatype):
            yield f"{prefix}/{name}", item


def expect(dataset):
    """The values that h5py reads, as the manual says that they are meant; or a pattern for the refusal."""
    if dataset is None:
        return "target is missing; restore|such as complex; save"
    stored, creation = dataset.id.get_type(), dataset.id.get_create_plist()
    number = stored.get_super() if stored.get_class() == h5py.h5t.ARRAY else stored
    if number.get_class() == h5py.h5t.STRING or dataset.attrs.get("MATLAB_class") == b"char":
        return "holds text; save"
    if number.get_class() not in (h5py.h5t.INTEGER, h5py.h5t.FLOAT, h5py.h5t.ENUM):
        return "(complex values|not plain numbers|such as complex); save"
    if any(creation.get_filter(i)[0] > h5py.h5z.FILTER_SCALEOFFSET for i in range(creation.get_nfilters())):
        return "is not installed; .*set HDF5_PLUGIN_PATH"
    if dataset.external:
        return "is missing or too short; restore"
    if stored.get_class() == h5py.h5t.FLOAT and stored.get_size() > 8:  # NumPy has no type for some of these
        values = np.empty(dataset.shape)
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values
    values = np.asarray(dataset[()])
    if "MATLAB_class" in dataset.attrs:
        return np.zeros(values) if "MATLAB_empty" in dataset.attrs else values.T
    if "_FillValue" in dataset.attrs:
        values = np.where(values == dataset.attrs["_FillValue"], np.nan, values)
    return values


def test_every_dataset_of_every_hdf5_file(gpubatch):
    arrays = {}
    for path in sorted((CORPUS / "hdf5").iterdir()):
        run = gpubatch.call("--list", path, env={"HDF5_PLUGIN_PATH": str(gpubatch.folder)})
        listed = dict(line.split("  ", 1) for line in run.out.splitlines())
        with h5py.File(path, "r") as file:
            for name, dataset in links_below(file):
                if dataset is not None and b"not a netCDF variable" in dataset.attrs.get("NAME", b""):
                    continue
                want = expect(dataset)
                if isinstance(want, str):
                    assert re.search(want, listed[name]), f"{path}:{name}"
                else:
                    arrays[f"{path}:{name}"] = want
    assert arrays
    steps = {f"d{i}": {"op": "copy", "input": name} for i, name in enumerate(arrays)}
    for ranks in (1, 3):
        got = gpubatch.compute(steps, ranks=ranks, backend="cpu")
        for step, (name, want) in zip(steps, arrays.items(), strict=True):
            assert_same_bits(np.asarray(got[step], "float64"), want.astype("float64"), name)


def read_tiff(path):
    with tifffile.TiffFile(path) as file:
        page, series = file.pages[0], file.series[0]
        if page.compression == tifffile.COMPRESSION.LZW:  # tifffile needs imagecodecs for that
            with Image.open(path) as image:
                return {path: np.asarray(image)}
        values = np.moveaxis(file.asarray(), series.axes.index("S"), -1) if "S" in series.axes else file.asarray()
        nodata = page.tags.valueof("GDAL_NODATA")
        return {path: np.where(values == np.float32(nodata), np.nan, values) if nodata else values}


def read_netcdf(path):
    with netcdfs.import_netcdf4().Dataset(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of ranges that do not suit their variables
        return {
            f"{path}:/{name}": "holds text" if stored.dtype.kind == "S" else netcdfs.expected(stored)
            for name, stored in file.variables.items()
        }


def read_fits(path):
    return {path: pytest.importorskip("astropy.io.fits").getdata(path, memmap=False)}


def read_jpeg(path):
    with Image.open(path) as image:
        return {path: "CMYK" if image.mode == "CMYK" else np.asarray(image)}


READERS = {
    "tiff": read_tiff,
    "npy": lambda path: {path: np.load(path)},
    "netcdf": read_netcdf,
    "fits": read_fits,
    "jpeg": read_jpeg,
}


@pytest.mark.parametrize("folder", READERS)
def test_every_file_of_the_other_formats(gpubatch, folder):
    wanted = {name: want for path in (CORPUS / folder).iterdir() for name, want in READERS[folder](path).items()}
    arrays = {name: want for name, want in wanted.items() if not isinstance(want, str)}
    assert arrays
    for name in wanted.keys() - arrays.keys():
        assert wanted[name] in gpubatch.object_to(name)
    for name, got in gpubatch.read(arrays, ranks=3).items():
        # Astropy scales in float32, with two roundings.
        assert_within(got, arrays[name], 2**-22 * np.abs(arrays[name]) * (folder == "fits"), name)

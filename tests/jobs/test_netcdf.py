"""A netCDF variable reads as netCDF4-python reads it: by the same name, in the same shape, with the same gaps."""

import itertools
import warnings

import h5py
import numpy as np
import pytest
import reference
from checks import assert_same_bits, assert_within
from driver import fault
from netcdfs import expected, import_netcdf4

netCDF4 = import_netcdf4()

STORED = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
KEPT = {"i1": "int16", "u1": "uint8", "i2": "int16", "u2": "uint16", "i4": "int32", "f4": "float32"}
# (the arguments of createVariable, the attributes)
KINDS = {
    "bare": ({}, {}),
    "unfilled": ({"fill_value": False}, {}),
    "filled": ({"fill_value": 7}, {}),
    "missing": ({}, {"missing_value": [3, 4]}),
    "both": ({"fill_value": 7}, {"missing_value": 3}),
    "range": ({}, {"valid_range": [2, 90]}),
    "wide_range": ({}, {"valid_range": [0, 127]}),
    "least": ({"fill_value": 7}, {"valid_min": 5}),
    "most": ({}, {"valid_max": 50, "valid_min": 1}),
    "range_wins": ({}, {"valid_range": [2, 90], "valid_max": 10}),
    "packed": ({}, {"scale_factor": 0.5, "add_offset": 100.0}),
    "packed_range": ({}, {"scale_factor": np.float32(0.25), "valid_range": [2, 90]}),
    "unsuitable": ({}, {"valid_range": [0.1, 50.1]}),
    "deflated": ({"zlib": True, "chunksizes": (2, 3)}, {}),
    "swapped": ({"endian": "big"}, {}),
}


def create(gpubatch, **options):
    return netCDF4.Dataset(gpubatch.folder / "in.nc", "w", **options)


def compare_all(gpubatch, names, ranks=3):
    steps = {f"v{i}": {"op": "copy", "input": f"in.nc:/{name}"} for i, name in enumerate(names)}
    got = dict(zip(names, map(gpubatch.compute(steps, ranks=ranks, backend="cpu").get, steps), strict=True))
    with netCDF4.Dataset(gpubatch.folder / "in.nc") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the attributes that it leaves unused
        for name in names:
            assert_same_bits(np.asarray(got[name], "float64"), expected(file[name]), name)
    return got


@pytest.mark.parametrize("model", ["NETCDF4", "NETCDF4_CLASSIC"])
@pytest.mark.lengthy
def test_missing_cells_of_every_kind_and_type(gpubatch, model):
    types = STORED if model == "NETCDF4" else ["i1", "i2", "i4", "f4", "f8"]
    values, names = np.arange(35).reshape(7, 5) * 3 % 101, []
    with create(gpubatch, format=model) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        file.createDimension("y", 7)
        file.createDimension("x", 5)
        for stored, kind, cells in itertools.product(types, KINDS, ["whole", "masked", "default", "unwritten"]):
            options, attributes = KINDS[kind]
            if (cells == "unwritten" and kind == "unfilled") or (cells == "default" and stored[1] == "8" and options):
                continue  # the first is undefined, and the second may be an integer that float64 cannot hold
            names.append(f"{stored}_{kind}_{cells}")
            variable = file.createVariable(names[-1], stored, ("y", "x"), **options)
            for key, value in attributes.items():
                exact = key.startswith(("valid", "missing")) and kind != "unsuitable"
                variable.setncattr(key, np.array(value, stored) if exact else value)
            variable.set_auto_maskandscale(False)
            rows = slice(6 if cells == "unwritten" else 7)
            variable[rows] = values[rows]
            if cells in ("masked", "default"):
                own = options.get("fill_value") if cells == "masked" else None
                variable[6, 4] = np.array(own or netCDF4.default_fillvals[stored], stored)
    got = compare_all(gpubatch, names)
    for stored, kind in itertools.product(types, ["bare", "wide_range", "deflated"]):
        assert got[f"{stored}_{kind}_whole"].dtype == KEPT.get(stored, "float64")
        assert np.isnan(got[f"{stored}_{kind}_masked"][6, 4])


def test_unsigned_enumerated_and_scalar_variables(gpubatch):
    with create(gpubatch) as file:
        file.createDimension("x", 5)
        for name, options, attributes in [
            ("plain", {}, {}),
            ("filled", {"fill_value": -1}, {}),
            ("ranged", {}, {"valid_range": np.array([1, -10], "i2")}),
        ]:
            variable = file.createVariable(name, "i2", ("x",), **options)
            variable.setncatts({"_Unsigned": "true", **attributes})
            variable.set_auto_maskandscale(False)
            variable[:] = [0, 5, -32767, -20, -1]
        cloud = file.createEnumType("u1", "cloud", {"clear": 0, "thick": 1, "unknown": 255})
        file.createVariable("sky", cloud, ("x",), fill_value=255)[:3] = np.array([0, 1, 1], "u1")
        file.createVariable("crs", "i4")
        file.createVariable("height", "f8")[...] = 2
    compare_all(gpubatch, ["plain", "filled", "ranged", "sky", "crs", "height"])


def test_names_and_unlimited_dimensions(gpubatch):
    with create(gpubatch) as file:
        for name, length in {"time": None, "station": None, "x": 3, "y": 2, "idle": None}.items():
            file.createDimension(name, length)
        group = file.createGroup("model")
        file.createVariable("time", "f8", ("time",))[:2] = [10, 20]
        file.createVariable("short", "i2", ("time", "x"), zlib=True)[:3] = np.arange(9).reshape(3, 3)
        file.createVariable("filled", "f4", ("time", "x"), fill_value=-9)[:1] = 1
        file.createVariable("never", "i8", ("time", "y", "x"))
        file.createVariable("two", "u1", ("time", "station"))[:2, :2] = 3
        file.createVariable("station", "i4", ("station", "time"))[:4, :1] = 5  # coordinates of two dimensions
        file.createVariable("x", "f4", ("y", "x"))[:] = np.arange(6).reshape(2, 3)  # not x's coordinates
        file.createVariable("none", "f4", ("idle", "x"))
        group.createVariable("long", "f4", ("time",))[:5] = np.arange(5)
        group.createDimension("time2", None)
        group.createVariable("own", "f4", ("time2",))[:9] = 1
        group.createVariable("température", "f4", ("y",))[:] = 1
    names = ["time", "short", "filled", "never", "two", "station", "x", "none"]
    got = compare_all(gpubatch, [*names, "model/long", "model/own", "model/température"])
    assert got["two"].shape == (5, 4)
    listed = [line.split()[0] for line in gpubatch.call("--list", "in.nc").out.splitlines()]
    assert {name for name in listed if name.count("/") == 1} == {f"/{name}" for name in names}
    assert "is a netCDF dimension" in gpubatch.refuse({"c": {"op": "copy", "input": "in.nc:/y"}})
    stored = gpubatch.compute({"x": {"op": "copy", "input": "in.nc:/_nc4_non_coord_x"}})
    assert_same_bits(stored["x"], got["x"])


@pytest.mark.parametrize("ranks", [1, 4])
def test_one_missing_cell_anywhere_changes_the_type_on_all_ranks(gpubatch, ranks):
    with create(gpubatch) as file:
        file.createDimension("y", 300)
        file.createDimension("x", 200)
        for i, row in enumerate([0, 130, 299]):
            variable = file.createVariable(f"v{i}", "i2", ("y", "x"), zlib=i == 1, chunksizes=(20, 50))
            variable[:] = 1
            variable[row, 77] = np.ma.masked
    steps = {f"v{i}": {"op": "copy", "input": f"in.nc:/v{i}"} for i in range(3)}
    got = gpubatch.compute(steps | {"raw": steps["v0"] | {"raw": "yes"}}, "--host-memory=400K", ranks=ranks)
    assert [np.argwhere(np.isnan(got[name])).tolist() for name in steps] == [[[0, 77]], [[130, 77]], [[299, 77]]]
    assert (got["raw"].dtype, got["raw"][0, 77]) == ("int16", -32767)


def test_plain_hdf5_has_no_default_fill(gpubatch):
    image = np.full((3, 3), 255, "uint8")
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file["y"] = np.arange(3)
        file["y"].make_scale("y")
        file.create_dataset("a", data=image, fillvalue=255).dims[0].attach_scale(file["y"])
        file.create_dataset("b", data=np.array([5, 30000], "int16")).attrs["valid_range"] = np.array([0, 1000], "int16")
    got = gpubatch.compute({name: {"op": "copy", "input": f"in.h5:/{name}"} for name in "ab"})
    assert_same_bits(got["a"], image)
    assert_same_bits(got["b"], np.array([5, np.nan], "float32"))


@pytest.mark.parametrize(
    ("dimensions", "marks", "fate"),
    [
        ("time level lat lon", None, "maps"),
        ("time level lon lat", None, "maps"),
        ("time level j X", None, "maps"),
        ("time level j i", {"units": "degrees_east"}, "maps"),
        ("time level j i", {"axis": "Y"}, "maps"),
        ("time level j i", None, "warned"),
        ("time j i rgb", None, "read"),
        ("time lat lon level", None, "read"),
    ],
)
def test_levels_are_not_taken_for_rows(gpubatch, dimensions, marks, fate):
    values, names = np.random.default_rng(0).random((2, 3, 10, 4)), dimensions.split()
    with create(gpubatch) as file:
        for name, length in zip(names, values.shape, strict=True):
            file.createDimension(name, length)
        if marks:
            file.createVariable(names[-1], "f4", names[-1:]).setncatts(marks)
        file.createVariable("t", "f8", names)[:] = values
    job = {"m": {"op": "mean", "input": "in.nc:/t", "output": "out.h5"}}
    assert ("name the last one x" in gpubatch.run(job).err) == (fate == "warned")
    want = (
        reference.mean(values[..., None].reshape(6, 10, 4, 1), (3, 3))
        if fate == "maps"
        else reference.mean(values, (3, 3))
    )
    assert_within(gpubatch.load()["m"], want.reshape(values.shape), 1e-14)


def test_many_record_variables_are_listed_quickly(gpubatch):
    with create(gpubatch) as file:
        file.createDimension("time")
        for i in range(1000):
            file.createVariable(f"v{i}", "f4", ("time",))
        file["v500"][:7] = 1
    lines = gpubatch.call("--list", "in.nc", timeout=20).out.splitlines()
    assert [line.split()[1] for line in lines] == ["7"] * 1000


def test_an_output_may_not_take_the_name_of_a_variable_and_a_dimension(gpubatch):
    with netCDF4.Dataset(gpubatch.folder / "in.h5", "w") as file:
        file.createDimension("x", 2)
        file.createDimension("y", 3)
        file.createVariable("x", "f4", ("y", "x"))[:] = 1
    job = {"m": {"op": "mean", "input": "in.h5:/x", "output": "in.h5:/x"}}
    assert "names both a netCDF variable and a dimension" in gpubatch.refuse(job)


def test_a_request_to_stop_while_integers_are_scanned(faulty):
    values = np.arange(9000, dtype="int16").reshape(90, 100)
    with create(faulty) as file:
        file.createDimension("y", 90)
        file.createDimension("x", 100)
        file.createVariable("v", "i2", ("y", "x"))[:] = values
    steps = {"job": {"checkpoint": "saved"}, "c": {"op": "copy", "input": "in.nc:/v", "output": "out.h5"}}
    run = faulty.run(steps, ranks=2, status=75, env=fault("load", "usr1"))
    assert "before any work" in run.err
    faulty.run(steps, "--resume", ranks=2)
    assert_same_bits(faulty.load()["c"], values)

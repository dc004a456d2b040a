"""Dimensions and coordinates, from netCDF through the ops and back, beside xarray."""

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from netcdfs import import_netcdf4, open_with_xarray

netCDF4, xr = import_netcdf4(), pytest.importorskip("xarray")


def climate(days=0):
    rng = np.random.default_rng(days)
    coordinates = {
        "time": ("time", days + np.arange(5, dtype="int32"), {"units": "days since 2000-01-01", "calendar": "noleap"}),
        "lev": ("lev", np.array([850, 500, 250], "float32"), {"units": "hPa"}),
        "lat": ("lat", np.linspace(-75, 75, 6), {"units": "degrees_north", "bounds": "lat_bnds"}),
        "lon": ("lon", np.arange(4) * 90.0, {"units": "degrees_east"}),
        "area": (("lat", "lon"), np.arange(24.0).reshape(6, 4)),
        "member": 7,
    }
    attributes = {"units": "K", "long_name": "température", "valid_range": [-90.0, 90.0], "grid_mapping": "crs"}
    field = xr.DataArray(
        rng.standard_normal((5, 3, 6, 4)), coordinates, ("time", "lev", "lat", "lon"), attrs=attributes
    )
    return xr.Dataset({"t": field, "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"})})


def load(gpubatch, name):
    return open_with_xarray(gpubatch.folder / name, decode_times=False)


def assert_alike(got, want, what=""):
    assert (got.dims, set(got.coords)) == (want.dims, set(want.coords)), what
    assert_within(got, want, 1e-12, what)
    for name in want.coords:
        assert_within(got[name], want[name], 1e-12, f"{what}: {name}")
        assert got[name].attrs.get("units") == want[name].attrs.get("units"), what


@pytest.mark.parametrize(("form", "ranks"), [("NETCDF4", 3), ("NETCDF3_64BIT", 1)])
def test_coordinates_pass_through_the_ops_that_keep_them(gpubatch, form, ranks):
    given = climate()
    given.to_netcdf(gpubatch.folder / "in.nc", format=form, unlimited_dims=["time"])
    t, reduce = given["t"], {"op": "reduce", "input": "t"}
    cases = {
        "t": ({"op": "copy", "input": "in.nc"}, t, "K"),
        "level": ({"op": "copy", "input": "t", "select": "lev=1, time=1:4"}, t.isel(lev=1, time=slice(1, 4)), "K"),
        "flipped": ({"op": "copy", "input": "t", "rows": "::-2"}, t.isel(lat=slice(None, None, -2)), "K"),
        "section": ({"op": "copy", "input": "t", "select": "lon=2"}, t.isel(lon=2), "K"),
        "turned": (
            {"op": "transpose", "input": "t", "axes": "lev, time, lon, lat"},
            t.transpose("lev", "time", "lon", "lat"),
            "K",
        ),
        "normal": (reduce | {"statistic": "mean", "over": "time"}, t.mean("time"), "K"),
        "spread": (reduce | {"statistic": "var", "over": "lev"}, t.var("lev"), None),
        "zonal": (reduce | {"statistic": "max", "over": "lon"}, t.max("lon").expand_dims("lon", -1), "K"),
        "anomaly": ({"formula": "t - normal"}, t - t.mean("time"), "K"),
        "ratio": ({"formula": "spread / 2 + t"}, t + t.var("lev") / 2, None),
        "same": ({"op": "mean", "input": "t", "size": 1}, t, "K"),
        "binned": ({"op": "resize", "input": "t", "bin": 2}, t.drop_vars("area").coarsen(lat=2, lon=2).mean(), "K"),
    }
    job = {name: step | {"output": f"{name}.nc", "compress": len(name) % 2} for name, (step, *_) in cases.items()}
    assert "warning" not in gpubatch.run(job, ranks=ranks).err
    for name, (_, want, units) in cases.items():
        file = load(gpubatch, f"{name}.nc")
        got = file[name].transpose(*want.dims) if name != "turned" else file[name]
        assert_alike(
            got.drop_vars("area") if name == "turned" else got,
            want.drop_vars("area") if name == "turned" else want,
            name,
        )
        assert (got.attrs.get("units"), "valid_range" in got.attrs, np.isnan(got.encoding["_FillValue"])) == (
            units,
            False,
            True,
        ), name
        assert file[got.attrs["grid_mapping"]].attrs["grid_mapping_name"] == "latitude_longitude"
    whole = load(gpubatch, "t.nc")
    assert (whole["t"].attrs["long_name"], whole["time"].dtype, whole["time"].attrs["calendar"]) == (
        "température",
        "int32",
        "noleap",
    )
    assert "bounds" not in whole["lat"].attrs


def test_one_file_holds_several_grids_and_can_be_written_again(gpubatch):
    given = climate()
    given.to_netcdf(gpubatch.folder / "in.nc")
    t = given["t"]
    for rows in ("0:2", "2:5", "2:5"):
        job = {
            "whole": {"op": "copy", "input": "in.nc:/t", "output": "out.nc, in.nc"},
            "part": {"op": "copy", "input": "whole", "rows": rows, "output": "out.nc, in.nc, out.nc:/group/part"},
            "plain": {"op": "generate", "rows": 2, "columns": 2, "channels": 3, "dtype": "uint8", "output": "out.nc"},
            "total": {"op": "reduce", "input": "plain", "statistic": "sum", "output": "out.nc"},
        }
        gpubatch.run(job, ranks=2)
    for name in ("out.nc", "in.nc"):
        file = load(gpubatch, name)
        assert file["part"].dims == ("time", "lev", "lat_1", "lon")
        assert_same_bits(file["lat_1"], t["lat"][2:5])
        assert_same_bits(file["whole"], t)
        assert not [name for name in file.variables if name.endswith("_2")]
    assert_same_bits(load(gpubatch, "in.nc")["t"], t)
    assert load(gpubatch, "out.nc")["plain"].dims == ("dim_0", "dim_1", "channel")
    with netCDF4.Dataset(gpubatch.folder / "out.nc", "r+") as file:
        assert file["group/part"].shape == (5, 3, 3, 4)
        file.createVariable("mine", "f4", ("lat_1",))[:] = 1
    del job["whole"]["output"]
    gpubatch.run(job | {"part": job["part"] | {"rows": ":1"}})
    assert_same_bits(load(gpubatch, "out.nc")["mine"]["lat_1"], t["lat"][2:5])
    assert "is a dimension of other variables" in gpubatch.refuse({"lat": job["plain"]})


def test_a_classic_file_is_not_replaced(gpubatch):
    climate().to_netcdf(gpubatch.folder / "old.nc", format="NETCDF3_CLASSIC")
    assert "left alone" in gpubatch.refuse({"a": {"op": "generate", "rows": 1, "columns": 1, "output": "old.nc"}})


def test_a_file_of_the_classic_model_takes_a_result(gpubatch):
    t = climate()["t"]
    t.to_netcdf(gpubatch.folder / "a.nc", format="NETCDF4_CLASSIC")
    gpubatch.run({"part": {"op": "copy", "input": "a.nc:/t", "rows": ":2", "output": "a.nc"}})
    with netCDF4.Dataset(gpubatch.folder / "a.nc") as file:
        assert file.data_model == "NETCDF4"
        assert [dimension._dimid for dimension in file.dimensions.values()] == list(range(5))
        assert_same_bits(file["part"][:].data, t[:, :, :2])


def test_files_are_joined_with_their_times(gpubatch):
    parts = [climate(days) for days in (0, 5, 10)]
    for number, part in zip((2, 10, 11), parts, strict=True):
        part.to_netcdf(gpubatch.folder / f"year{number}.nc", encoding={"t": {"zlib": True, "chunksizes": (2, 2, 3, 4)}})
        part.isel(time=0, lev=1).to_netcdf(gpubatch.folder / f"day{number}.nc")
    parts[1]["time"].attrs["units"] = "hours since 2000-01-01"
    parts[1].to_netcdf(gpubatch.folder / "hours.nc")
    job = {
        "all": {"op": "join", "inputs": "year*.nc:/t", "output": "all.nc"},
        "days": {"op": "join", "inputs": "day*.nc", "output": "days.nc"},
        "first": {"op": "copy", "input": "year2.nc"},
        "mixed": {"op": "join", "inputs": "first, year1?.nc", "output": "mixed.nc"},
        "odd": {"op": "join", "inputs": "year2.nc, hours.nc", "output": "odd.nc"},
    }
    assert "coordinate time does not go together" in gpubatch.run(job, ranks=2).err
    want = xr.concat([climate(days)["t"] for days in (0, 5, 10)], "time")
    assert_alike(load(gpubatch, "all.nc")["all"], want)
    assert_alike(load(gpubatch, "days.nc")["days"], want.isel(time=slice(None, None, 5), lev=1))
    assert_alike(load(gpubatch, "mixed.nc")["mixed"], want)
    assert ("time" in load(gpubatch, "odd.nc").coords, "lat" in load(gpubatch, "odd.nc").coords) == (False, True)


def test_a_join_says_which_coordinate_it_leaves_out(gpubatch):
    climate().to_netcdf(gpubatch.folder / "a.nc")
    climate(5).assign_coords(member=8).to_netcdf(gpubatch.folder / "b.nc")
    job = {
        "members": {"op": "join", "inputs": "a.nc, b.nc", "output": "members.nc"},
        "wide": {"op": "join", "inputs": "a.nc, a.nc", "along": "columns", "output": "wide.nc"},
    }
    log = gpubatch.run(job).err
    for name, lost in [("members.nc", "member"), ("wide.nc", "area")]:
        assert f"coordinate {lost} does not go together" in log
        assert set(load(gpubatch, name).coords) == {"time", "lev", "lat", "lon", "area", "member"} - {lost}


def test_other_coordinates_draw_a_warning(gpubatch):
    climate().to_netcdf(gpubatch.folder / "a.nc")
    climate().isel(lat=slice(None, None, -1)).to_netcdf(gpubatch.folder / "b.nc")
    job = {name: {"op": "copy", "input": f"{name}.nc"} for name in "ab"} | {"c": {"formula": "a - b", "output": "c.nc"}}
    assert "lat" in gpubatch.run(job).err.split("warning")[1]


def test_names_last_in_hdf5(gpubatch):
    t = climate()["t"]
    t.to_netcdf(gpubatch.folder / "in.nc")
    gpubatch.run({"t": {"op": "copy", "input": "in.nc", "output": "t.h5"}})
    with h5py.File(gpubatch.folder / "t.h5") as file:
        assert (list(file), [dimension.label for dimension in file["t"].dims]) == (["t"], list(t.dims))
    got = gpubatch.compute({"m": {"op": "reduce", "input": "t.h5", "statistic": "max", "over": "lev"}})
    assert_same_bits(got["m"], t.max("lev"))


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--host-memory=2M"])])
def test_up_to_six_dimensions_in_any_chunks(gpubatch, ranks, flags):
    rng, arrays = np.random.default_rng(0), {}
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for shape in [(5, 3, 9, 8), (3, 4, 2, 9, 3), (2, 3, 2, 3, 5, 6), (7, 5, 120, 130)]:
            for chunks in [None, (1,) * (len(shape) - 2) + shape[-2:], tuple((n + 1) // 2 for n in shape)]:
                name = f"in.h5:/a{len(arrays)}"
                arrays[name] = random_array(rng, shape, "int16")
                file.create_dataset(name[6:], data=arrays[name], chunks=chunks, compression=chunks and "gzip")
        arrays["in.h5:/matlab"] = random_array(rng, (2, 3, 4, 5, 6), "float32")
        file.create_dataset("matlab", data=arrays["in.h5:/matlab"].T).attrs["MATLAB_class"] = "single"
    assert_all_same(gpubatch.read(arrays, *flags, ranks=ranks), arrays)
    got = gpubatch.compute({"z": {"op": "copy", "input": "in.h5:/a6", "compress": 1}}, ranks=ranks)
    assert_same_bits(got["z"], arrays["in.h5:/a6"])


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_classic_files_read_as_their_netcdf4_twins(gpubatch, form):
    types = ["i1", "i2", "i4", "f4", "f8"] + ["u1", "u2", "u4", "i8", "u8"] * form.endswith("DATA")
    dimensions = [(), ("time",), ("y", "x"), ("time", "y", "x"), ("time", "y", "y", "x")]
    kinds = [{}, {"scale_factor": 0.5, "add_offset": 3.0}, {"missing_value": 3}, {"valid_range": [2, 90]}]
    names = []
    for name, own in [("classic", form), ("twin", "NETCDF4")]:
        for suffix, count in [("", 40), ("_lone", 2)]:  # a lone variable's records have no padding
            rng = np.random.default_rng(0)
            with netCDF4.Dataset(gpubatch.folder / f"{name}{suffix}.nc", "w", format=own) as file:
                for dimension, length in {"time": None, "y": 3, "x": 5}.items():
                    file.createDimension(dimension, length)
                for i in range(count):
                    variable = file.createVariable(f"v{i}", types[(i + i // 5) % len(types)], dimensions[i % 5])
                    variable[:] = rng.integers(0, 100, [{"time": 7, "y": 3, "x": 5}[d] for d in variable.dimensions])
                    if i % 3 == 2 and variable.dimensions:
                        variable[0] = netCDF4.default_fillvals[variable.dtype.str[1:]]
                    variable.setncatts(kinds[i % 4])
                    names.append(f"{name}{suffix}.nc:/v{i}")
    got = gpubatch.read(names, ranks=2)
    for name in names[: len(names) // 2]:
        assert_same_bits(got[name], got[name.replace("classic", "twin")], name)


def test_a_damaged_classic_file_is_refused(gpubatch):
    path = gpubatch.folder / "a.nc"
    climate().to_netcdf(path, format="NETCDF3_CLASSIC", unlimited_dims=["time"])
    sound = path.read_bytes()
    for data, words in [
        (sound[:100], "header runs past its end"),
        (sound[:4] + b"\x7f\xff\xff\xff" + sound[8:], "truncated"),
        (sound[:12] + b"\x7f\xff\xff\xff" + sound[16:], "header runs past its end"),
        (sound[:-40], "truncated"),
    ]:
        path.write_bytes(data)
        assert words in gpubatch.object_to("a.nc:/t")

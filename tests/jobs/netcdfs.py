"""Opening netCDF files as their users do."""

import warnings

import pytest


def import_netcdf4():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the size of NumPy's types
        return pytest.importorskip("netCDF4")


def open_with_xarray(path, **options):
    import_netcdf4()
    return pytest.importorskip("xarray").load_dataset(path, engine="netcdf4", **options)

"""Opening netCDF files as their users do."""

import warnings

import numpy as np
import pytest


def import_netcdf4():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the size of NumPy's types
        return pytest.importorskip("netCDF4")


def open_with_xarray(path, **options):
    import_netcdf4()
    return pytest.importorskip("xarray").load_dataset(path, engine="netcdf4", **options)


def read(variable):
    # The library jumbles a read that passes the stored end of a later dimension, unless it is of one row.
    by_rows = any(dimension.isunlimited() for dimension in variable.get_dims()[1:])
    return np.ma.stack(list(variable)) if by_rows else variable[...]


def expected(variable):
    """What the library reads, with its rules from before 1.7.6 for default fill values of bytes and _Unsigned."""
    netCDF4 = import_netcdf4()
    want = np.ma.filled(np.ma.asarray(read(variable), "float64"), np.nan)
    newer = np.lib.NumpyVersion(".".join(netCDF4.__version__.split(".")[:3])) >= "1.7.6"
    if not newer or "_FillValue" in variable.ncattrs():
        return want
    variable.set_auto_maskandscale(False)
    default, size = netCDF4.default_fillvals[variable.dtype.str[1:]], variable.dtype.itemsize
    if "_Unsigned" in variable.ncattrs():
        return np.where(read(variable) == default, default % 256**size, want)
    if size == 1 and variable.get_fill_value() is not None:
        return np.where(read(variable) == default, np.nan, want)
    return want

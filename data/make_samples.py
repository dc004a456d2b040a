"""Makes the sample files in this folder. They are drawn from formulas, so they carry no one's copyright."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

FOLDER = Path(__file__).parent


def still_life(rows: int = 240, columns: int = 360) -> NDArray[np.uint8]:
    """Three lit spheres on a chequered floor, with a sensor's noise and a few dead and hot pixels."""
    y, x = np.mgrid[:rows, :columns] / rows
    depth = 1 / np.maximum(y - 0.3, 1e-3)
    squares = (np.floor(2.2 * (x - 0.75) * depth) + np.floor(2.5 * depth)) % 2
    haze = np.clip(depth / 9, 0, 1)[..., None]
    sky = np.array([0.72, 0.8, 0.9]) - np.maximum(0.4 - y, 0)[..., None] * np.array([0.9, 0.6, 0.2])
    picture = (1 - haze) * (0.25 + 0.55 * squares[..., None]) + haze * sky
    for top, left, radius, colour in [
        (0.45, 1.15, 0.14, (0.2, 0.45, 0.9)),
        (0.52, 0.3, 0.18, (0.95, 0.75, 0.15)),
        (0.6, 0.76, 0.25, (0.85, 0.2, 0.15)),
    ]:
        down, across = (y - top) / radius, (x - left) / radius
        picture[((down - 0.95) / 0.22) ** 2 + (across - 0.25) ** 2 < 1] *= 0.5
        height = np.sqrt(np.maximum(1 - down**2 - across**2, 0))
        light = np.clip(0.72 * height - 0.55 * down - 0.42 * across, 0, 1)[..., None]
        picture[height > 0] = (np.array(colour) * (0.2 + 0.8 * light) + 0.6 * light**60)[height > 0]
    rng = np.random.default_rng(1)
    picture += rng.normal(0, 0.012, (rows, columns, 1))
    faulty = rng.random((rows, columns)) < 0.02
    picture[faulty] = rng.integers(0, 2, (int(faulty.sum()), 1))
    pixels: NDArray[np.uint8] = np.rint(255 * np.clip(picture, 0, 1)).astype(np.uint8)
    return pixels


def detector(frames: int = 6, rows: int = 72, columns: int = 96) -> dict[str, NDArray[np.uint16]]:
    """A ring that drifts across a detector with a dim rim, stripes of gain, and a dark current."""
    y, x = np.mgrid[:rows, :columns]
    dark = 200 + 3 * y + 40 * (x % 16 == 0)
    gain = 3000 * np.exp(-((x - columns / 2) ** 2 + (y - rows / 2) ** 2) / 3000) * (1 + 0.2 * np.sin(x))
    radius = np.hypot(x - 28 - 7 * np.arange(frames)[:, None, None], y - rows / 2)
    passed = 0.9 - 0.7 * np.exp(-(((radius - 18) / 4) ** 2))
    counts = {"frames": dark + gain * passed, "dark": dark, "flat": dark + gain}
    return {name: np.rint(values).astype(np.uint16) for name, values in counts.items()}


def calibration(frames: int = 7) -> dict[str, NDArray[np.uint16]]:
    """Stacks of that detector's darks and flats, with read noise and cosmic rays."""
    rng, stacks = np.random.default_rng(2), {}
    for name in ("dark", "flat"):
        counts = detector()[name]
        shape = (frames, *counts.shape)
        stacks[f"{name}s"] = np.rint(counts + rng.normal(0, 1, shape) + 9000 * (rng.random(shape) < 0.003))
    return {name: values.astype(np.uint16) for name, values in stacks.items()}


def cells(frames: int = 12, side: int = 64) -> NDArray[np.uint16]:
    """Bright spots at several depths, as a microscope sees them while it steps through the focus."""
    z, y, x = np.mgrid[:frames, :side, :side]
    spots = np.random.default_rng(3).random((9, 3)) * (frames, side, side)
    light = sum(np.exp(-((z - a) ** 2) / 3 - ((y - b) ** 2 + (x - c) ** 2) / 14) for a, b, c in spots)
    counts: NDArray[np.uint16] = np.rint(100 + 3000 * light).astype(np.uint16)
    return counts


def nuclei() -> NDArray[np.uint16]:
    """Those spots in a haze that thickens towards one side, with shot noise and hot pixels."""
    rng, spots = np.random.default_rng(4), cells()
    z, _, x = np.indices(spots.shape)
    counts: NDArray[np.uint16] = rng.poisson(spots + 8 * x + 5 * z).astype(np.uint16)
    counts[rng.random(spots.shape) < 0.002] = 20_000
    return counts


def save_sea(path: Path) -> None:
    """Noisy temperatures of an ocean around made-up continents."""
    axes = {"lat": (np.arange(-88.0, 90, 4), "degrees_north"), "lon": (np.arange(2.0, 360, 4), "degrees_east")}
    lat, lon = np.radians(np.meshgrid(*(values for values, _ in axes.values()), indexing="ij"))
    kelvin = 272 + 29 * np.cos(lat) ** 2 + np.random.default_rng(5).normal(0, 0.8, lat.shape)
    land = np.sin(2 * lon) * np.cos(2 * lat) + 0.4 * np.sin(5 * lon + 3 * lat) > 0.6
    with netCDF4.Dataset(path, "w") as file:
        for name, (values, units) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,)).units = units
            file[name][:] = values
        sea = file.createVariable("temperature", "f4", tuple(axes), zlib=True, fill_value=-999)
        sea.setncatts({"units": "K", "long_name": "sea surface temperature"})
        sea[:] = np.ma.masked_where(land, kelvin)


def save_air(path: Path) -> None:
    """A year of monthly temperatures on three levels, packed as reanalyses are, with mountains masked."""
    axes = {
        "time": (30.0 * np.arange(12) + 15, {"units": "days since 2000-01-01", "calendar": "standard"}),
        "level": (np.array([850.0, 500.0, 250.0]), {"units": "hPa", "positive": "down"}),
        "lat": (np.arange(-85.0, 90, 10), {"units": "degrees_north"}),
        "lon": (np.arange(5.0, 360, 10), {"units": "degrees_east"}),
    }
    day, level, lat, lon = np.meshgrid(*(values for values, _ in axes.values()), indexing="ij")
    seasons = -12 * np.sin(np.radians(lat)) * np.cos(2 * np.pi * day / 360) * (1 + 0.4 * np.sin(np.radians(2 * lon)))
    kelvin = 200 + level / 14 + 30 * np.cos(np.radians(lat)) + seasons
    with netCDF4.Dataset(path, "w") as file:
        for name, (values, attributes) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,)).setncatts(attributes)
            file[name][:] = values
        air = file.createVariable("air", "i2", tuple(axes), zlib=True, fill_value=-32767)
        air.setncatts({"units": "K", "long_name": "air temperature", "scale_factor": 0.01, "add_offset": 250.0})
        air[:] = np.ma.masked_where((level > 800) & (np.hypot(lat - 35, lon - 85) < 15), kelvin)


def main() -> None:
    for stem, arrays in {"detector": detector(), "calibration": calibration()}.items():
        with h5py.File(FOLDER / f"{stem}.h5", "w") as file:
            for name, counts in arrays.items():
                file.create_dataset(name, data=counts, compression="gzip", shuffle=True, track_times=False)
    Image.fromarray(still_life()).save(FOLDER / "still_life.png", optimize=True)
    Image.fromarray(still_life()).save(FOLDER / "still_life.jpg", quality=85)
    (FOLDER / "cells").mkdir(exist_ok=True)
    for number, frame in enumerate(cells(), 1):
        tifffile.imwrite(FOLDER / "cells" / f"slice_{number}.tif", frame, compression="zlib", predictor=True)
    tifffile.imwrite(FOLDER / "nuclei.tif", nuclei(), imagej=True, metadata={"axes": "ZYX"})
    save_air(FOLDER / "air.nc")
    save_sea(FOLDER / "sea.nc")


if __name__ == "__main__":
    main()

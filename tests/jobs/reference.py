"""What each op should give, from NumPy in float64: numpy.pad and plain sums."""

import numpy as np

BOUNDARIES = ["reflect", "mirror", "nearest", "wrap", "constant", "keep"]
PAD_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "keep": "edge"}


def as_stack(array):
    """The array as frames x rows x columns x channels, as gpubatch reads it."""
    if array.ndim == 3:
        return array[None] if array.shape[2] <= 4 else array[..., None]
    return array if array.ndim == 4 else array.reshape(1, len(array), -1, 1)


def pad_axis(array, axis, radius, mode, fill):
    if mode == "constant":
        widths = [(radius, radius) if i == axis else (0, 0) for i in range(array.ndim)]
        return np.pad(array, widths, constant_values=fill)
    # Padding by whole periods first keeps older NumPy right when the pad is wider than the array.
    length = array.shape[axis]
    period = {"reflect": 2 * length, "mirror": max(2 * length - 2, 1), "wrap": length}.get(mode)
    if not period:
        return np.take(array, np.pad(np.arange(length), radius, PAD_MODES[mode]), axis)
    cycle = np.pad(np.arange(length), (0, period - length), PAD_MODES[mode])
    return np.take(array, cycle[np.arange(-radius, length + radius) % period], axis)


def pad(stack, radii, boundary, fill):
    for axis, radius, mode in zip((1, 2), radii, boundary, strict=True):
        stack = pad_axis(stack, axis, radius, mode, fill)
    return stack


def windowed(array, size, boundary, fill, reduce):
    """Applies reduce(windows), whose last two axes are a window, with the boundary's rules."""
    boundary = (boundary, boundary) if isinstance(boundary, str) else boundary
    stack, radii = as_stack(array).astype(np.float64), (size[0] // 2, size[1] // 2)
    windows = np.lib.stride_tricks.sliding_window_view(pad(stack, radii, boundary, fill), size, axis=(1, 2))
    with np.errstate(invalid="ignore", over="ignore"):
        result = np.array(reduce(windows), np.float64)
    result[:, kept(stack.shape, radii, boundary)] = stack[:, kept(stack.shape, radii, boundary)]
    return result.reshape(array.shape)


def kept(shape, radii, boundary):
    rows, columns = (
        (mode == "keep") & ((np.arange(length) < radius) | (np.arange(length) >= length - radius))
        for length, radius, mode in zip(shape[1:3], radii, boundary, strict=True)
    )
    return rows[:, None] | columns


def weighted_sum(windows, weights):
    total = np.zeros(windows.shape[:-2])
    for (y, x), weight in np.ndenumerate(weights):
        if weight != 0:
            total += weight * windows[..., y, x]
    return total


def stencil(array, weights, boundary="reflect", fill=0):
    weights = np.asarray(weights, np.float64)
    return windowed(array, weights.shape, boundary, fill, lambda windows: weighted_sum(windows, weights))


def mean(array, size, boundary="reflect", fill=0, rounding="nearest"):
    """Exact for integers."""
    cells = size[0] * size[1]

    def reduce(windows):
        total = windows.sum(axis=(-2, -1))
        if array.dtype.kind == "f":
            return total / cells
        return (total.astype(np.int64) + (cells // 2 if rounding == "nearest" else 0)) // cells

    result = windowed(array, size, boundary, fill, reduce)
    return result if array.dtype.kind == "f" else result.astype(array.dtype)


def bell(sigmas, size):
    down, across = (
        np.exp(-0.5 * ((np.arange(side) - side // 2) / sigma) ** 2) for sigma, side in zip(sigmas, size, strict=True)
    )
    return np.outer(down / down.sum(), across / across.sum())


SOBEL_X = np.outer([1, 2, 1], [-1, 0, 1])
LAPLACE = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])


def sobel(array, axis, boundary="reflect", fill=0):
    def reduce(windows):
        x, y = weighted_sum(windows, SOBEL_X), weighted_sum(windows, SOBEL_X.T)
        return {"x": x, "y": y, "magnitude": np.sqrt(x * x + y * y)}[axis]

    return windowed(array, (3, 3), boundary, fill, reduce)


def ranked(array, op, size, boundary="reflect", fill=0):
    def reduce(windows):
        cells = np.sort(windows.reshape(*windows.shape[:-2], -1))
        place = {"erode": 0, "median": cells.shape[-1] // 2, "dilate": -1}[op]
        return np.where(np.isnan(cells[..., -1]), np.nan, cells[..., place])

    return windowed(array, size, boundary, fill, reduce).astype(array.dtype)


def to_integer(values, dtype):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(np.nan_to_num(np.asarray(values, np.float64), nan=0)), limits.min, limits.max).astype(dtype)


def product_bound(a, b, dtype):
    """What a chain of multiply-adds may lose."""
    magnitude = np.abs(a).astype(np.float64) @ np.abs(b).astype(np.float64)
    return (a.shape[-1] + 2) * np.finfo(dtype).eps * magnitude

"""What a user would write instead of a job. Each prints the seconds that it took after its imports."""

import sys
import time


def matmul():
    import cupy
    import h5py

    yield
    with h5py.File("big.h5") as given, h5py.File("peer.h5", "w") as made:
        made["s"] = (cupy.asarray(given["a"][()]) @ cupy.asarray(given["b"][()])).get()


def mean():
    import cupy
    import h5py
    from cupyx.scipy import ndimage

    yield
    with h5py.File("big.h5") as given, h5py.File("peer.h5", "w") as made:
        made["s"] = ndimage.uniform_filter(cupy.asarray(given["a"][()]), 3).get()


def chain():
    import cupy
    import h5py
    from cupyx.scipy import ndimage

    yield
    with h5py.File("stack.h5") as given, h5py.File("peer.h5", "w") as made:
        frames, dark, flat = given["frames"], cupy.asarray(given["dark"][()]), cupy.asarray(given["flat"][()])
        result = made.create_dataset("counts", frames.shape, "uint16")
        for i in range(len(frames)):
            even = (cupy.asarray(frames[i]) - dark) / (flat - dark)
            soft = ndimage.gaussian_filter(ndimage.median_filter(even, 3), 2)
            result[i] = cupy.rint(soft * 1000).clip(0, 65535).astype("uint16").get()


def blur():
    import cv2

    yield
    cv2.imwrite("peer.png", cv2.blur(cv2.imread("in.png"), (15, 15), borderType=cv2.BORDER_REFLECT))


def blur_one(name):
    import cv2

    cv2.imwrite(f"peer.{name}", cv2.blur(cv2.imread(f"in/{name}"), (15, 15), borderType=cv2.BORDER_REFLECT))


def blur_many():
    import multiprocessing
    import os

    import cv2

    yield
    cv2.setNumThreads(1)
    with multiprocessing.Pool(int(os.environ["PEER_PROCESSES"])) as pool:
        pool.map(blur_one, sorted(os.listdir("in")), chunksize=4)


def add_tiffs(names):
    import numpy as np
    import tifffile

    total = np.zeros((2048, 2048), "uint32")
    for name in names:
        total += tifffile.imread(f"in/{name}", maxworkers=1)
    return total


def mean_of_tiffs():
    import multiprocessing
    import os

    import tifffile

    yield
    names, count = sorted(os.listdir("in")), int(os.environ["PEER_PROCESSES"])
    with multiprocessing.get_context("fork").Pool(count) as pool:
        total = sum(pool.imap_unordered(add_tiffs, [names[i::count] for i in range(count)]))
    tifffile.imwrite("peer.tif", (total / len(names)).astype("float32"))


def compress():
    import h5py

    yield
    with h5py.File("big.h5") as given, h5py.File("peer.h5", "w") as made:
        half = given["a"][: len(given["a"]) // 2]
        made.create_dataset("s", data=half, shuffle=True, compression="gzip", compression_opts=4)


if __name__ == "__main__":
    script = globals()[sys.argv[1]]()
    next(script)
    start = time.perf_counter()
    next(script, None)
    print(time.perf_counter() - start)

import h5py
import numpy as np
import pngs
import pytest


def test_arrays_are_listed_as_a_job_would_read_them(gpubatch):
    gpubatch.save("other.h5", far=np.ones(2))
    links = {"outside": h5py.ExternalLink("other.h5", "/"), "soft": h5py.SoftLink("/group/a")}
    gpubatch.save(**{"group/a": np.ones((3, 5), "int8"), "text": "words", "odd\n\x1b[2J": 1.0}, **links)
    with h5py.File(gpubatch.folder / "in.h5", "r+") as file:
        file.create_dataset("unwritten", (2, 2), "uint16")
    assert [" ".join(line.split()) for line in gpubatch.call("--list", "in.h5", ranks=3).out.splitlines()] == [
        "/group/a 3 x 5 int16 matrix; int8 is widened to int16",
        "/odd??[2J scalar float64 scalar",
        "/outside/far 2 float64 vector",
        "/soft 3 x 5 int16 matrix; int8 is widened to int16",
        "/text not readable: in.h5:/text holds text; save the numbers as an integer or float dataset",
        "/unwritten 2 x 2 uint16 matrix; warning: its values were never written and read as its fill value",
    ]
    assert gpubatch.call("--list=in.h5:/outside/far").out.split() == ["/outside/far", "2", "float64", "vector"]
    message = gpubatch.refuse({"c": {"op": "copy", "input": "in.h5:/b"}})
    assert message.endswith("has no dataset /b; it holds /group/a, /odd??[2J, /outside/far, /unwritten")


def test_a_png(gpubatch):
    (gpubatch.folder / "a.png").write_bytes(pngs.encode(np.ones((2, 3, 4), "uint16")))
    assert " ".join(gpubatch.call("--list", "a.png").out.split()) == "a.png 2 x 3 x 4 uint16 image with alpha"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "--list needs a value"), (["none.h5"], "No such file"), (["."], "a folder"), (["in.h5"], "holds no array")],
)
def test_refusals(gpubatch, arguments, words):
    gpubatch.save()
    (message,) = gpubatch.call("--list", *arguments, status=2).errors
    assert words in message

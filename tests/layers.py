"""Checks that each folder includes only from the layers below it, and that no files call each other in a circle.

Usage: layers.py SOURCE-FOLDER ARCHIVE...
"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

LAYERS = ["core", "kernels", "cpu", "job", "comm", "formats", "engine", "ops", "plan", "run", "cli"]


def wrong_includes(root):
    for path in sorted([*root.glob("src/**/*.[ch]"), *root.glob("cuda/**/*.cu*")]):
        top, folder = path.relative_to(root).parts[:2]
        allowed = LAYERS[: LAYERS.index(folder if top == "src" else "kernels") + 1]
        for layer in re.findall(r'#include "(\w+)/[\w/]+\.h"', path.read_text()):
            if layer not in allowed:
                yield f"{path.relative_to(root)} includes from {layer}/"


def circles(archives):
    makers, users = {}, {}
    for archive in archives:
        listing = subprocess.run(["nm", "-gP", archive], capture_output=True, text=True, check=True).stdout
        # Members of one archive may share a name.
        for number, member in enumerate(re.split(r"^\S*\[(?=\S+\]:$)", listing, flags=re.M)[1:]):
            name, *symbols = member.splitlines()
            file = f"{name[:-2]} ({number})"
            for symbol, kind, *_ in map(str.split, symbols):
                if kind == "U":
                    users.setdefault(file, set()).add(symbol)
                else:
                    makers[symbol] = file
    assert makers
    calls = {file: {makers[symbol] for symbol in symbols if symbol in makers} for file, symbols in users.items()}
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as circle:
        yield "a circle of calls: " + ", ".join(circle.args[1])


if __name__ == "__main__":
    sys.exit("\n".join([*wrong_includes(Path(sys.argv[1])), *circles(sys.argv[2:])]) or None)

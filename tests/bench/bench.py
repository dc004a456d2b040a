"""Times gpubatch beside its peers, after checking each result. See doc/performance.md."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "jobs"))

import chain_speed
import filter_speed
import format_speed
import job_speed
import loop_speed
import matmul_speed
import rank_speed
import reduce_speed
import resize_speed
import window_speed
from harness import Bench


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="run only the cases whose names match one of these")
    parser.add_argument("--folder", default="/dev/shm", help="for the input files (default: %(default)s)")
    arguments = parser.parse_args()
    kinds = [matmul_speed, filter_speed, window_speed, loop_speed, reduce_speed, resize_speed]
    kinds += [job_speed, format_speed, chain_speed, rank_speed]
    cases = [case for kind in kinds for case in kind.cases()]
    cases = [case for case in cases if any(re.search(pattern, case.name) for pattern in arguments.patterns or [""])]
    with tempfile.TemporaryDirectory(dir=arguments.folder, prefix="gpubatch-bench-") as folder:
        return Bench(Path(folder)).run(cases)


if __name__ == "__main__":
    sys.exit(main())

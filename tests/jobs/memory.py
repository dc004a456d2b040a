"""Reading the plan's figures, and measuring the truth."""

import re
import subprocess
import sys

PEAK = re.compile(r"Peak of a rank: device (?P<device>.*), host (?P<host>.*), scratch (?P<scratch>.*)")

# A child's peak starts at its parent's size, so the parent must be small.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""


def in_bytes(text):
    number, unit = text.split()
    return float(number) * 1024 ** " KMGT".find(unit[0] if unit[0] in "KMGT" else " ")


def peak_host_bytes(driver, job, backend, *flags):
    """The most memory that one rank has resident."""
    driver.write_job(job)
    command = [
        sys.executable,
        "-S",
        "-c",
        MEASURE,
        *driver.command([f"--backend={backend}", "-q", *flags, "job.ini"], None),
    ]
    done = subprocess.run(command, cwd=driver.folder, env=driver.environment(), capture_output=True, check=True)
    return 1024 * int(done.stdout)

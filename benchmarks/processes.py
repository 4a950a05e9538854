"""Measuring the time and the peak memory of a whole Python process, including its start-up."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

# A child inherits its parent's peak memory, so this small intermediate process starts the measured one.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class ResourceUsage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def run_python(*arguments: str | Path) -> ResourceUsage:
    """Run Python with `arguments`, and return its resource usage. Raises CalledProcessError if it fails."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", LAUNCHER_SCRIPT, sys.executable, *arguments])
    cpu_seconds, peak_kilobytes = map(float, output.split())
    return ResourceUsage(time.perf_counter() - start, cpu_seconds, peak_kilobytes / 1024)

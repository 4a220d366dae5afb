"""Peak memory of a job, measured in a process of its own (Linux only)."""

import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def with_peak_gb(job: Callable[..., object], *args: object) -> tuple[object, float]:
    """Return the job's result, and the most memory that its whole process held."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_run, job, *args).result()


def _run(job: Callable[..., object], *args: object) -> tuple[object, float]:
    result = job(*args)
    # getrusage would report the parent's peak if that was higher.
    kilobytes = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    return result, int(kilobytes) * 1024 / 1e9

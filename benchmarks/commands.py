"""The command line from start to finish, each run in a new process with an empty feature cache."""

import os
import re
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import pandas as pd
from common import DATA, by_size, duration, publish, run_parts
from sweep import SIZES, leaves, write_files
from sweep_photos import write_photos

REAL_LINES = (
    "--help",
    "demo",
    "evaluate spectra/parthenium.csv --label species",
    "evaluate spectra/parthenium.csv --label species --model deepbgs",
    "evaluate photos/maize_weeds",
)
SPECTRAL_LINES = (
    "evaluate leaves.csv --label species --group plant --report report.html",
    "train leaves.csv --label species --group plant -o leaves.agriweed",
    "predict leaves.agriweed leaves.csv -o answers.csv",
    "map leaves.agriweed cube.hdr -o plot",
)
PHOTO_LINES = ("train field -o field.agriweed", "predict field.agriweed field -o photos.csv")


def run(line, folder):
    """Return a command's time and what it printed."""
    with TemporaryDirectory() as cache:
        started = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-m", "agriweed", *line.split()],
            cwd=folder,
            env={**os.environ, "AGRIWEED_CACHE": cache},
            text=True,
        )
        return duration(time.perf_counter() - started), printed


def real():
    rows = []
    for line in REAL_LINES:
        taken, printed = run(line, DATA)
        score = re.search(r"balanced_accuracy +(\S+) +(\S+) +(\S+)", printed)
        accuracy = "{} ({}-{})".format(*score.groups()) if score else ""
        rows.append((f"`agriweed {line}`", taken, accuracy))
    publish(
        "commands",
        pd.DataFrame(rows, columns=["Command", "Time", "Balanced accuracy (95% interval)"]),
        "One run each, with start-up and five folds, from an empty feature cache. The demo's "
        "spectra are simulated.",
    )


def time_commands(n_samples, folder):
    write_files(leaves(n_samples), folder)
    lines = list(SPECTRAL_LINES)
    if n_samples < max(SIZES):
        write_photos(n_samples, folder / "field")
        lines += PHOTO_LINES
    return {f"`agriweed {line}`": run(line, folder)[0] for line in lines}


def sizes():
    publish(
        "sweep_commands",
        by_size(time_commands, SIZES, "samples").reset_index(names="Command"),
        "The simulated spectra and photos above, with the default models; the cube has 50 pixels a "
        "sample. One run each, with start-up, from an empty feature cache.",
    )


if __name__ == "__main__":
    run_parts(real, sizes)

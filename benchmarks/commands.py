"""The command line from start to finish, each run in a new process with an empty feature cache."""

import os
import re
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import pandas as pd
from common import DATA, publish, run_parts

LINES = (
    "--help",
    "demo",
    "evaluate spectra/parthenium.csv --label species",
    "evaluate spectra/parthenium.csv --label species --model deepbgs",
    "evaluate photos/maize_weeds",
)


def commands():
    rows = []
    for line in LINES:
        with TemporaryDirectory() as cache:
            started = time.perf_counter()
            printed = subprocess.check_output(
                [sys.executable, "-m", "agriweed", *line.split()],
                cwd=DATA,
                env={**os.environ, "AGRIWEED_CACHE": cache},
                text=True,
            )
            seconds = time.perf_counter() - started
        score = re.search(r"balanced_accuracy +(\S+) +(\S+) +(\S+)", printed)
        accuracy = "{} ({}-{})".format(*score.groups()) if score else ""
        rows.append(
            (
                f"`agriweed {line}`",
                f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s",
                accuracy,
            )
        )
    publish(
        "commands",
        pd.DataFrame(rows, columns=["Command", "Time", "Balanced accuracy (95% interval)"]),
        "One run each, with start-up and five folds, from an empty feature cache. The demo's "
        "spectra are simulated.",
    )


if __name__ == "__main__":
    run_parts(commands)

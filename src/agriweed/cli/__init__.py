"""The ``agriweed`` command."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from agriweed.cli._parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    options = build_parser().parse_args(arguments)
    # TensorFlow logs several lines about the hardware as it loads.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # torch's idle threads otherwise spin, which slows training many times over on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    def say(kind: str, message: object) -> None:
        print(f"agriweed: {kind}: {_one_line(str(message), vars(options))}", file=sys.stderr)

    try:
        # Imported only now, so that --help need not wait for scikit-learn.
        from agriweed.cli._commands import COMMANDS

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            COMMANDS[options.command](options)
    except (ValueError, OSError, ImportError) as error:
        say("error", error)
        return 1
    except KeyboardInterrupt:
        say("error", "Interrupted.")
        return 130
    return 0


def _one_line(message: str, options: dict[str, Any]) -> str:
    """Join the lines, and turn advice such as ``cv=3`` into this command's ``--cv 3``."""

    def as_flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2]
        flag = "--" + name.replace("_", "-")
        return (
            match[0]
            if name not in options
            else f"{flag} {value}"
            if value and value != "True"
            else flag
        )

    message = re.sub(r"(?<= )([a-z_]+)=(True|\d+|'[^']*'|(?=[.,; ]|$))", as_flag, message)
    if options["command"] == "predict":
        message = message.replace("bring X to them with Resample", "pass --resample")
    elif "exclude" in options:
        message = message.replace("BandRange(exclude=...)", "--exclude or --range")
    return " | ".join(line.strip() for line in message.splitlines() if line.strip())

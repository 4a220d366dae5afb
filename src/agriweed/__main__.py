"""Lets ``python -m agriweed`` run the command line."""

import sys

from agriweed.cli import main

if __name__ == "__main__":
    sys.exit(main())

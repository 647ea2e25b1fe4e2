"""python -m benchmarks [SECTION ...]"""

import argparse
import importlib
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.harness import machine, report
from benchmarks.harness.run import Run

SECTIONS = ("serving", "footprint", "doors", "fitting", "uploads", "large", "detection", "chart")


def read_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description="Prints Markdown.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=0, help="draws the data and the fresh shapes")
    parser.add_argument("--data", type=Path, help="the folder of public plant data, for detection")
    parser.add_argument("--rounds", type=int, help="how many runs each median is of (default 3)")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    return arguments


def main():
    arguments = read_arguments()
    rounds = arguments.rounds or (1 if arguments.quick else 3)
    print(f"{machine.describe()}\nSeed {arguments.seed}; medians of {rounds}.")
    if arguments.quick:
        print("A quick run: its figures say nothing about the targets.")
    failed = []
    for name in arguments.sections or SECTIONS:
        print(f"\n## {name.capitalize()}", flush=True)
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="pcaserve-benchmark-") as folder:
            run = Run(Path(folder), arguments.seed, rounds, arguments.quick, arguments.data)
            try:
                section = importlib.import_module(f"benchmarks.sections.{name}")
                report.publish(section.measure(run), run.results / name)
            except Exception:
                traceback.print_exc()
                failed.append(name)
        print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    if failed:
        sys.exit(f"These sections broke off: {', '.join(failed)}")


if __name__ == "__main__":
    main()

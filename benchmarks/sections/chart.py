"""Draws the speed-ups that the other sections last measured."""

from benchmarks.harness.environments import NotInstalled, run_module
from benchmarks.harness.run import ROOT


def measure(run):
    image = (run.results if run.quick else ROOT / "docs" / "images") / "performance.svg"
    try:
        run_module("analysis", "benchmarks.harness.plot", image, run.results)
        yield f"Drawn in {image.relative_to(ROOT)}."
    except NotInstalled as reason:
        yield f"The chart is left out. {reason}"

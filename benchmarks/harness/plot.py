"""plot IMAGE FOLDER: a bar for each ratio that should be high, and a mark at its target."""

import json
import sys
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

_MET, _MISSED = "#2a7ab0", "#e08a2e"
_ORDER = ("serving", "fitting", "uploads", "footprint")


def draw(targets):
    figure = Figure(figsize=(9.5, 1 + 0.27 * len(targets)), layout="constrained")
    axes, places = figure.subplots(), range(len(targets))
    measured, wanted = ([each[key] for each in targets] for key in ("measured", "at_least"))
    colours = [_MET if a >= b else _MISSED for a, b in zip(measured, wanted, strict=True)]
    # Bars grow from 1×, so a case that we lose points to the left.
    axes.barh(places, [ratio - 1 for ratio in measured], left=1, height=0.65, color=colours)
    axes.plot(wanted, places, "k|", markersize=12)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("How many times better pcaserve is")
    axes.set_yticks(places, [each["name"] for each in targets])
    axes.set_ylim(len(targets) - 0.5, -0.5)
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [f"{ratio:.2f}×" for ratio in measured])
    key = [
        Patch(color=_MET, label="target met"),
        Patch(color=_MISSED, label="target missed"),
        Line2D([], [], color="k", marker="|", markersize=12, linestyle="", label="target"),
    ]
    figure.legend(handles=key, loc="outside upper right", ncols=3, frameon=False)
    return figure


image, results = map(Path, sys.argv[1:])
saved = [path for name in _ORDER if (path := results / f"{name}.json").exists()]
targets = [each for path in saved for each in json.loads(path.read_text())]
rcParams.update({"font.size": 9, "svg.hashsalt": "pcaserve"})
image.parent.mkdir(exist_ok=True)
ratios = [each for each in targets if each["unit"] == "×" and each["at_least"]]
draw(ratios or sys.exit("There are no results to draw.")).savefig(image, metadata={"Date": None})

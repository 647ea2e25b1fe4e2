# /// script
# dependencies = ["httpx", "matplotlib"]
# ///
"""Draws docs/images/control-chart.png from the replies of a running service.

Usage: uv run docs/scripts/control_chart.py [URL]. It fits versions of the model `control-chart`.
"""

import sys
from pathlib import Path

import httpx
import numpy as np
from generate_samples import FAULT_STARTS, SAMPLES
from matplotlib.figure import Figure

IMAGE = Path(__file__).parents[1] / "images" / "control-chart.png"
BLUE, RED = "#2a7ab0", "#c9382f"


def score_leak(url: str, temporal: bool) -> dict:
    def post(route: str, file: str, **options: object) -> dict:
        path, content = f"{url}/v1/models/control-chart/{route}", (SAMPLES / file).read_bytes()
        reply = httpx.post(
            path, content=content, params=options, headers={"Content-Type": "text/csv"}, timeout=60
        )
        return reply.raise_for_status().json()

    post("versions", "pump.csv", temporal=temporal)
    return post("score", "pump-leak.csv")


def pressure(file: str) -> np.ndarray:
    return np.genfromtxt(SAMPLES / file, delimiter=",", names=True)["pressure"]


def draw(url: str) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    top, *charts = figure.subplots(3, sharex=True)
    history = pressure("pump.csv")
    top.axhspan(history.min(), history.max(), color="0.92")
    top.plot(pressure("pump-leak.csv"), color=BLUE, linewidth=1)
    top.set(ylabel="pressure", xlim=(0, 300))
    top.set_title("Pressure stays inside the range of its history (grey)", loc="left")
    for axes, temporal in zip(charts, (False, True), strict=True):
        reply = score_leak(url, temporal)
        scores, flagged = np.array(reply["anomaly_score"]), np.flatnonzero(reply["anomaly"])
        axes.plot(scores, color=BLUE, linewidth=1)
        axes.plot(flagged, scores[flagged], ".", color=RED, label="anomaly")
        axes.axhline(1, color=RED, linewidth=0.8, label="limit")
        axes.set(ylabel="anomaly_score", yscale="log", ylim=(0.03, 20))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_title("temporal=true" if temporal else "Default options", loc="left")
    for axes in (top, *charts):
        label = "the leak starts" if axes is top else None
        axes.axvline(FAULT_STARTS, color="0.3", linestyle="--", linewidth=0.8, label=label)
        axes.legend(loc="upper left", ncols=2, frameon=False)
    charts[-1].set_xlabel("row of pump-leak.csv (minutes)")
    return figure


if __name__ == "__main__":
    draw(sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000").savefig(IMAGE, dpi=110)

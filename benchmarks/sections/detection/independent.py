"""Whether the promised false-alarm rate holds on independent rows of several distributions."""

import numpy as np

from benchmarks.harness.data import Plant
from benchmarks.harness.report import Table, Target
from benchmarks.sections.detection.judges import DEFAULT, Trial

_LIVE_ROWS = 2000


def _heavy_tailed(plant, count):
    rows = plant.rows(count)
    return (rows - rows.mean(axis=0)) / np.sqrt(plant.random.chisquare(3, (count, 1)) / 3)


def _skewed(plant, count):
    rows = plant.rows(count)
    return np.exp((rows - rows.mean(axis=0)) / rows.std(axis=0))


# How rows are drawn, and the history's height and width.
_KINDS = {
    "Gaussian": (Plant.rows, 500, 20),
    "Heavy-tailed (t, 3 degrees of freedom)": (_heavy_tailed, 500, 20),
    "Skewed (log-normal)": (_skewed, 500, 20),
    "Fewer rows than columns": (Plant.rows, 60, 200),
}


def measure(run, judges):
    plants, trials, lines = 2 if run.quick else 20, [], []
    for draw, height, width in _KINDS.values():
        for number in range(plants):
            rows = draw(Plant(width, run.seed * plants + number), height + _LIVE_ROWS)
            trials.append(Trial(rows[:height], [rows[height:]]))
    verdicts = judges.judge(trials, temporal=False)
    names = list(verdicts[0].flags)
    shares = np.array([[verdict.flags[name].mean() for name in names] for verdict in verdicts])
    means = shares.reshape(len(_KINDS), plants, -1).mean(axis=1)
    for (kind, (_, height, width)), mean in zip(_KINDS.items(), means, strict=True):
        lines.append([kind, f"{height} × {width}", *(f"{share:.2%}" for share in mean)])
        yield Target(f"{kind}, false alarms", mean[names.index(DEFAULT)], 0.002, 0.015, "%")
    caption = f"Independent rows: mean false alarms over {plants} made-up plants"
    yield Table(caption, ["Rows", "History", *names], lines)

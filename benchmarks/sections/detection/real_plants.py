"""Two real plants: the SKAB pump rig and a Petrobras unit."""

import numpy as np
import pandas as pd

from benchmarks.harness.report import Table, Target
from benchmarks.sections.detection.judges import TEMPORAL, Trial, rates

# SKAB's own protocol, and the best entry on its leaderboard.
_SKAB_HISTORY_ROWS = 400
_BEST_F1, _BEST_FALSE_ALARMS, _BEST_MISSES = 0.78, 0.136, 0.28
_PETROBRAS_FAULT_START = "2018-01-02 06:00"


def measure(run, judges):
    yield from _skab(run.data / "skab", judges)
    yield from _petrobras(run.data / "petrobras" / "real_process_data.csv", judges)


def _skab(folder, judges):
    trials, labels = [], []
    for path in sorted(folder.glob("*/[0-9]*.csv")):
        table = pd.read_csv(path, sep=";", index_col=0)
        rows = table.drop(columns=["anomaly", "changepoint"]).to_numpy(float)
        trials.append(Trial(rows[:_SKAB_HISTORY_ROWS], [rows[_SKAB_HISTORY_ROWS:]]))
        labels.append(table["anomaly"].to_numpy()[_SKAB_HISTORY_ROWS:] > 0)
    faulty, verdicts, found = np.concatenate(labels), judges.judge(trials), {}
    for judge in verdicts[0].flags:
        flags = np.concatenate([verdict.flags[judge] for verdict in verdicts])
        false, true = rates(flags, faulty)
        found[judge] = 2 * (flags & faulty).sum() / (flags.sum() + faulty.sum()), false, 1 - true
    yield Table(
        f"SKAB: {len(trials)} files, each trained on its first {_SKAB_HISTORY_ROWS} rows, pooled",
        ["Detector", "F1", "False alarms", "Misses"],
        [
            [name, f1, f"{false:.1%}", f"{missed:.1%}"]
            for name, (f1, false, missed) in found.items()
        ],
    )
    f1, false, missed = found[TEMPORAL]
    yield Target("SKAB, temporal, F1", f1, _BEST_F1, unit="")
    yield Target("SKAB, temporal, false alarms (goal)", false, at_most=_BEST_FALSE_ALARMS, unit="%")
    yield Target("SKAB, temporal, misses (goal)", missed, at_most=_BEST_MISSES, unit="%")


def _petrobras(path, judges):
    table = pd.read_csv(path, index_col=0, parse_dates=True).apply(pd.to_numeric, errors="coerce")
    history, live = table.loc["2017-12-24 12:00":"2017-12-31"], table.loc["2018-01-01":]
    [verdict] = judges.judge([Trial(history.to_numpy(float), [live.to_numpy(float)])])
    faulty = live.index >= _PETROBRAS_FAULT_START
    yield Table(
        f"Petrobras: one week of history, and a fault from {_PETROBRAS_FAULT_START}. pcaserve's "
        f"warnings: {verdict.warnings or 'none'}.",
        ["Detector", "False alarms", "Detection"],
        [
            [judge, *(f"{rate:.1%}" for rate in rates(flags, faulty))]
            for judge, flags in verdict.flags.items()
        ],
    )

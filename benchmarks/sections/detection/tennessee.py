"""Tennessee Eastman: trained on the normal run, clean or spoilt, and judged on the test runs."""

import numpy as np

from benchmarks.harness.data import with_gaps
from benchmarks.harness.report import Table, Target
from benchmarks.sections.detection.judges import DEFAULT, TEMPORAL, Trial, rates

_RUNS, _RUN_ROWS, _FAULT_START = 22, 960, 160
_CLEAN, _LIVE_GAPS, _PAST_GAPS = "Clean", "30% missing at scoring", "10% missing in training"
_LONG_SHUTDOWNS = ("Shutdown of 60 rows", "Shutdown of 125 rows")


def measure(run, judges):
    folder, random = run.data / "tep", np.random.default_rng(run.seed)
    history = np.ascontiguousarray(_read(folder, "d00").T)
    runs = [_read(folder, f"d{number:02}_te") for number in range(_RUNS)]
    yield from _detection(judges, history, runs, random)
    yield from _causes(judges, history, runs[0])
    yield from _coarse_rounding(judges, history, runs[0])


def _read(folder, name):
    packed = folder / f"{name}.dat.gz"
    return np.loadtxt(packed if packed.exists() else packed.with_suffix(""))


def _changed(rows, where, value):
    rows = rows.copy()
    rows[where] = value
    return rows


def _widened(rows, value):
    return np.column_stack([rows, np.full(len(rows), value)])


def _dirty_trials(history, runs, random):
    (height, width), deviation = history.shape, history.std(axis=0)
    column, start = random.integers(width), random.integers(height - 125)
    steady_history, steady_runs = _widened(history, 0.0), [_widened(rows, 0.0) for rows in runs]

    def in_steady_column(length, value):
        return Trial(
            _changed(steady_history, np.s_[start : start + length, -1], value), steady_runs
        )

    for length in (1, 40):
        cells = np.s_[start : start + length, column]
        yield f"{length} × −9999", Trial(_changed(history, cells, -9999), runs)
        yield f"{length} × −9999 in a constant column", in_steady_column(length, -9999)
    count = height * 3 // 100
    cells = random.choice(height, count, replace=False), random.integers(width, size=count)
    spikes = history[cells] + random.uniform(10, 50, count) * deviation[cells[1]]
    yield "3% of rows spiked by 10–50σ", Trial(_changed(history, cells, spikes), runs)
    for length in (10, 60):
        yield f"A valve that is on for {length} rows", in_steady_column(length, 1)
    for length in (15, 60, 125):
        idle = 0.1 * history.mean(axis=0) + 0.3 * deviation * random.normal(size=(length, width))
        stopped = _changed(history, np.s_[start : start + length], idle)
        yield f"Shutdown of {length} rows", Trial(stopped, runs)


def _detection(judges, history, runs, random):
    dirty = dict(_dirty_trials(history, runs, random))
    trials = {
        _CLEAN: Trial(history, runs),
        **dirty,
        _LIVE_GAPS: Trial(history, [with_gaps(rows, 0.3, random) for rows in runs]),
        _PAST_GAPS: Trial(with_gaps(history, 0.1, random), runs),
    }
    faulty = np.outer(np.arange(_RUNS) > 0, np.arange(_RUN_ROWS) >= _FAULT_START).ravel()
    found = {
        name: {judge: rates(flags, faulty) for judge, flags in verdict.flags.items()}
        for name, verdict in zip(trials, judges.judge(list(trials.values())), strict=True)
    }
    yield Table(
        "Tennessee Eastman: false alarms / detection, in %. False alarms pool the normal run and "
        f"the first {_FAULT_START} rows of the 21 fault runs. The seed places the dirt.",
        ["History", *found[_CLEAN]],
        [
            [name, *(f"{100 * false:.1f} / {100 * true:.1f}" for false, true in each.values())]
            for name, each in found.items()
        ],
    )
    for label, (false, true), most, least, goal in (
        ("Tennessee Eastman", found[_CLEAN][DEFAULT], 0.01, 0.77, 0.80),
        ("Tennessee Eastman, temporal", found[_CLEAN][TEMPORAL], 0.01, 0.81, 0.835),
        (_LIVE_GAPS, found[_LIVE_GAPS][DEFAULT], 0.02, 0.65, None),
        (_PAST_GAPS, found[_PAST_GAPS][DEFAULT], 0.02, 0.70, None),
    ):
        yield Target(f"{label}, false alarms", false, at_most=most, unit="%")
        yield Target(f"{label}, detection", true, least, unit="%")
        if goal:
            yield Target(f"{label}, detection (goal)", true, goal, unit="%")

    lost = {name: 100 * (found[_CLEAN][DEFAULT][1] - found[name][DEFAULT][1]) for name in dirty}
    in_shutdowns = max(lost.pop(name) for name in _LONG_SHUTDOWNS)
    for label, points, most in (
        ("Dirty history, most detection lost", max(lost.values()), 3),
        ("Shutdown of up to 25%, most detection lost", in_shutdowns, 10),
        ("Shutdown of up to 25%, most detection lost (goal)", in_shutdowns, 3),
    ):
        yield Target(label, points, at_most=most, unit=" points")


def _causes(judges, history, normal):
    version, named = judges.fit(history), []
    for column, bias in enumerate(5 * np.diag(history.std(axis=0))):
        named.append(judges.first_causes(version, normal + bias)[1] == column)
    yield Target("A sensor biased by 5σ is the first cause", np.mean(named), 0.95, unit="%")


def _coarse_rounding(judges, history, normal):
    version, lines = judges.fit(history), []
    for digits in (4, 3):
        live = np.char.mod(f"%.{digits}g", normal).astype(float)
        coarsest = np.argsort((live - normal).std(axis=0) / history.std(axis=0))[-3:]
        flags, causes = judges.first_causes(version, live)
        named = f"{np.isin(causes[flags], coarsest).mean():.0%}" if flags.any() else None
        earlier, later = np.split(live, 2)
        mended = (judges.call(version, way, earlier).json() for way in ("calibrate", "update"))
        after = (f"{judges.flags(each, later).mean():.1%}" for each in mended)
        lines.append([digits, f"{flags.mean():.1%}", named, *after])
    yield Table(
        "Normal rows that are rounded more coarsely than the history was. The remedies get the "
        "run's first half and are judged on its second.",
        [
            "Digits",
            "False alarms",
            "First cause is among the 3 coarsest columns",
            "After `calibrate`",
            "After `update`",
        ],
        lines,
    )

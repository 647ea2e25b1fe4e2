"""Gets flags for the same rows from pcaserve and from the other libraries."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from benchmarks.harness.data import NPY, encode
from benchmarks.harness.environments import run_module

DEFAULT, TEMPORAL = "pcaserve", "pcaserve temporal"


@dataclass(frozen=True)
class Trial:
    """`runs` are series of live rows. A temporal model starts each one cold."""

    history: np.ndarray
    runs: list[np.ndarray]


@dataclass(frozen=True)
class Verdict:
    """Each judge's flags for all runs, end to end, and the warnings of our default fit."""

    flags: dict[str, np.ndarray]
    warnings: str


class Judges:
    def __init__(self, server, folder, with_peers):
        self._server, self._folder, self._with_peers = server, folder, with_peers

    def fit(self, history, **options):
        return self._server.fit_new(encode(history, NPY), NPY, **options)

    def call(self, version, operation, rows, headers=None, **options):
        path = f"/v1/models/{version['model']}@{version['version']}/{operation}"
        return self._server.post(path, encode(rows, NPY), NPY, headers, **options)

    def flags(self, version, rows):
        reply = self.call(version, "score", rows, {"Accept": NPY})
        return np.load(io.BytesIO(reply.content))["anomaly"]

    def first_causes(self, version, rows):
        """Each row's flag, and the position of its first cause."""
        reply = self.call(version, "score", rows, include="causes", n_causes=1).json()
        columns = [causes[0]["column"] if causes else -1 for causes in reply["causes"]]
        return np.array(reply["anomaly"]), np.array(columns)

    def judge(self, trials, temporal=True):
        """A verdict for each trial."""
        with ThreadPoolExecutor(1) as thread:
            theirs = thread.submit(self._ask_peers, trials)
            ours = [self._ask_service(trial, temporal) for trial in trials]
        pairs = zip(ours, theirs.result(), strict=True)
        return [Verdict(verdict.flags | flags, verdict.warnings) for verdict, flags in pairs]

    def _ask_service(self, trial, temporal):
        versions = {DEFAULT: self.fit(trial.history)}
        if temporal:
            versions[TEMPORAL] = self.fit(trial.history, temporal=True)
        flags = {
            name: np.concatenate([self.flags(version, rows) for rows in trial.runs])
            for name, version in versions.items()
        }
        codes = [f"`{warning['code']}`" for warning in versions[DEFAULT]["warnings"]]
        return Verdict(flags, " ".join(codes))

    def _ask_peers(self, trials):
        if not self._with_peers:
            return [{}] * len(trials)
        paths = [self._folder / f"trial-{number}.npz" for number in range(len(trials))]
        for path, trial in zip(paths, trials, strict=True):
            np.savez(path, history=trial.history, live=np.vstack(trial.runs))
        run_module("analysis", "benchmarks.peers.detectors", *paths)
        return [dict(np.load(path)) for path in paths]


def rates(flags, faulty):
    """False alarms and detection."""
    return flags[~faulty].mean(), flags[faulty].mean()

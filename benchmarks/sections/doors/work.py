"""The operations, and the models and rows that they are timed on."""

from functools import cached_property
from typing import NamedTuple

from sklearn.decomposition import KernelPCA

from benchmarks.harness.data import Plant, encode, with_gaps
from benchmarks.harness.servers import fresh_name
from benchmarks.peers import pipeline


class Operation(NamedTuple):
    route: str
    model: str = "plain"
    include: tuple[str, ...] = ()


OPERATIONS = {
    "fit": Operation("versions"),
    "update": Operation("update"),
    "project": Operation("project"),
    "reconstruct": Operation("reconstruct"),
    "score": Operation("score"),
    "causes": Operation("score", include=("causes",)),
    "gaps": Operation("score"),
    "temporal": Operation("score", "temporal"),
    "kernel": Operation("score", "kernel"),
}
_MODEL_OPTIONS = {"plain": {}, "temporal": {"temporal": True}, "kernel": {"kernel": "rbf"}}
_HISTORY_ROWS, _MOST_KERNEL_ROWS = 1000, 100_000
# Larger fits belong to the fitting section.
_LEAST_FIT_ROWS, _MOST_FIT_RANK = 100, 1000
# Past this many cells, text would pass a gigabyte, and the slower operations take many seconds.
HUGE_CELLS = 10_000_000


class Models:
    """The models of one width, ours and scikit-learn's, each fitted when it is first needed."""

    def __init__(self, server, width, seed):
        self.plant = Plant(width, seed)
        self._server, self._history, self._names = server, self.plant.rows(_HISTORY_ROWS), {}

    def name(self, kind):
        if kind not in self._names:
            options = {"n_components": self.plant.n_components, **_MODEL_OPTIONS[kind]}
            self._names[kind] = self._server.fit(fresh_name(), self._history, **options)["model"]
        return self._names[kind]

    @cached_property
    def linear(self):
        return pipeline.fit(self._history, self.plant.n_components)

    @cached_property
    def kernel(self):
        scaled = self.linear[0].transform(self._history)
        return KernelPCA(self.plant.n_components, kernel="rbf").fit(scaled)


class Case:
    """Rows of one shape, encoded once for each format."""

    def __init__(self, models, height):
        self.models, self.rows, self._bodies = models, models.plant.rows(height), {}
        self.n_components = models.plant.n_components

    @property
    def operations(self):
        left_out = set()
        if len(self.rows) < _LEAST_FIT_ROWS:
            left_out |= {"fit", "update"}
        if len(self.rows) > _MOST_KERNEL_ROWS:
            left_out |= {"kernel"}
        if self.rows.size > HUGE_CELLS:
            left_out |= {"update", "causes", "gaps", "temporal", "kernel"}
        if min(self.rows.shape) > _MOST_FIT_RANK:
            left_out |= {"fit", "update"}
        return [name for name in OPERATIONS if name not in left_out]

    @cached_property
    def _holed(self):
        return with_gaps(self.rows, 0.1, self.models.plant.random)

    def rows_for(self, operation):
        return self._holed if operation == "gaps" else self.rows

    def body(self, operation, media_type):
        key = operation == "gaps", media_type
        if key not in self._bodies:
            self._bodies[key] = encode(self.rows_for(operation), media_type)
        return self._bodies[key]

    def version(self, operation):
        """Pinned, so that an update does not change the work of later calls."""
        return f"{self.models.name(OPERATIONS[operation].model)}@1"

    def reference(self, operation):
        """scikit-learn's like operation, where it has one."""
        rows, linear = self.rows, self.models.linear
        if operation == "kernel":
            kernel = self.models.kernel
            return lambda: kernel.transform(linear[0].transform(rows))
        return {
            "fit": lambda: pipeline.fit_with_limits(rows, self.n_components),
            "project": lambda: linear.transform(rows),
            "reconstruct": lambda: linear.inverse_transform(linear.transform(rows)),
            "score": lambda: pipeline.distances(linear, rows),
        }.get(operation)

"""The NumPy that the hand-tuned service, KServe and MLServer all run.

It is plain PCA monitoring. The peers are spared the weighted detector and its two reply fields,
which pcaserve computes on top.
"""

import io

import numpy as np

MODEL_FILE = "peer-model.npz"
FIELDS = {"reconstruction_error": "f8", "reconstruction_anomaly": "?", "t2": "f8"}


class Scorer:
    def __init__(self):
        model = np.load(MODEL_FILE)
        self.mean, self.gain = model["mean"], 1 / model["scale"]
        self.components, self.axes = model["components"], model["components"].T.copy()
        self.weights, self.limit = 1 / model["variance"], float(model["limit"])

    def score(self, rows):
        residual = rows - self.mean
        residual *= self.gain
        scores = residual @ self.axes
        residual -= scores @ self.components
        error = np.vecdot(residual, residual)
        return {
            "reconstruction_error": error,
            "reconstruction_anomaly": error > self.limit,
            "t2": (scores * scores) @ self.weights,
        }

    def score_npy(self, body):
        """The body is read in place, without the copy that `np.load` makes."""
        source = io.BytesIO(body)
        np.lib.format.read_magic(source)
        shape, _, dtype = np.lib.format.read_array_header_1_0(source)
        rows = np.frombuffer(body, dtype, offset=source.tell()).reshape(shape)
        reply, sink = np.empty(len(rows), list(FIELDS.items())), io.BytesIO()
        for name, values in self.score(rows).items():
            reply[name] = values
        np.save(sink, reply)
        return sink.getvalue()

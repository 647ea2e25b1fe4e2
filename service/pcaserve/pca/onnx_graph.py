"""`Model.score` for complete rows, as an ONNX graph in float64. Needs the onnx extra."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pcaserve.pca.arrays import Floats
from pcaserve.pca.detection.baseline import CERTAIN_SCORE
from pcaserve.pca.detection.detector import Detector
from pcaserve.pca.detection.gaussian import Gaussian
from pcaserve.pca.model import Model

# Old enough for the runtimes that devices ship with.
_OPSET, _IR_VERSION = 13, 7
_ROWS = "rows"

_Operand = str | float | Floats


class _Graph:
    """Collects nodes. A string names a value, and a number or an array becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def __call__(self, operator: str, *operands: _Operand, **attributes: Any) -> str:
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def squares(self, matrix: str) -> str:
        return self("ReduceSumSquare", matrix, axes=[1], keepdims=0)

    def output(self, name: str, value: str, *widths: int, kind: int = TensorProto.DOUBLE) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["n", *widths]))

    def flag(self, name: str, value: str, limit: _Operand) -> None:
        """Written as "not within", so that a NaN from a gap raises the flag."""
        self.output(name, self("Not", self("LessOrEqual", value, limit)), kind=TensorProto.BOOL)

    def _constant(self, value: float | Floats) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, np.float64), name))
        return name


def to_onnx(model: Model, metadata: dict[str, str]) -> bytes:
    graph, projection = _Graph(), model.projection
    components, variances = projection.components, projection.explained_variance
    scaled = graph("Div", graph("Sub", _ROWS, projection.mean), projection.scale)
    plain = graph("MatMul", scaled, components.T)
    whitened = graph("Div", plain, np.sqrt(np.where(variances > 0, variances, np.inf)))
    nearest = graph("MatMul", plain, components)
    error, t2 = graph.squares(graph("Sub", scaled, nearest)), graph.squares(whitened)
    scores = whitened if projection.whiten else plain
    if projection.whiten == "zca":
        scores = graph("MatMul", scores, components)

    if detector := model.detector:
        # The allowance for round-off is linear in T².
        base = model.limits()["reconstruction_error"]
        limit = graph("Add", graph("Mul", t2, projection.round_off), base)
        score = _anomaly_score(graph, detector, graph("Div", error, limit))
        # Min and Max may drop a NaN, so it is carried in again from the error.
        score = graph("Add", score, graph("Sub", error, error))
        graph.flag("anomaly", score, 1.0)
        graph.output("anomaly_score", score)
        graph.flag("reconstruction_anomaly", error, limit)
    graph.output("reconstruction_error", error)
    graph.output("t2", t2)
    graph.output("scores", scores, projection.score_width)
    restored = graph("Add", graph("Mul", nearest, projection.scale), projection.mean)
    graph.output("reconstruction", restored, model.n_features)

    rows = helper.make_tensor_value_info(_ROWS, TensorProto.DOUBLE, ["n", model.n_features])
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "pcaserve", [rows], graph.outputs, graph.constants),
        producer_name="pcaserve",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(proto, metadata)
    return bytes(proto.SerializeToString())


def _anomaly_score(graph: _Graph, detector: Detector, error_score: str) -> str:
    """The score in the regime that suits the row best."""
    scores = []
    for regime in detector.baseline.regimes:
        centred = graph("Sub", _ROWS, regime.gaussian.mean)
        score = error_score
        if detector.weighted:
            distance = _distance(graph, regime.gaussian, centred)
            score = graph("Div", distance, regime.limit(detector.false_alarm_rate))
        if not regime.gaussian.varies.all():
            score = graph("Max", score, _moved_constants(graph, regime.gaussian, centred))
        scores.append(score)
    return graph("Min", *scores)


def _distance(graph: _Graph, gaussian: Gaussian, centred: str) -> str:
    scaled = graph("Div", centred, np.where(gaussian.varies, gaussian.scale, np.inf))
    if not len(gaussian.axes):
        return graph("Div", graph.squares(scaled), gaussian.rest)
    along = graph("MatMul", scaled, gaussian.axes.T)
    distance = graph.squares(graph("Div", along, np.sqrt(gaussian.variances)))
    if len(gaussian.axes) >= gaussian.n_varying:
        return distance
    across = graph.squares(graph("Sub", scaled, graph("MatMul", along, gaussian.axes)))
    return graph("Add", distance, graph("Div", across, gaussian.rest))


def _moved_constants(graph: _Graph, gaussian: Gaussian, centred: str) -> str:
    tolerance = np.where(gaussian.varies, np.inf, gaussian.tolerance)
    moved = graph("Cast", graph("Greater", graph("Abs", centred), tolerance), to=TensorProto.DOUBLE)
    return graph("Mul", graph("ReduceMax", moved, axes=[1], keepdims=0), CERTAIN_SCORE)

"""Scoring in the terms of the Open Inference Protocol: tensors in, tensors out."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from pcaserve.errors import Invalid, quote, suggestion
from pcaserve.formats.batch import Batch, blocks_of
from pcaserve.formats.body import Body
from pcaserve.formats.media import unwrap
from pcaserve.formats.readers.tensors import InferenceRequest, as_table, read_request
from pcaserve.formats.replies.results import Results
from pcaserve.formats.replies.tensors import write_response
from pcaserve.operations.options import ScoreOptions, parse_options
from pcaserve.operations.registry.served import Served
from pcaserve.operations.scoring.tasks import Answer, Room, Task, results

JSON_LENGTH = "json_length"

_OWN_PARAMETERS = ("state", "false_alarm_rate", "binary_data_output")
# Hints for other servers' schedulers and codecs, which change no result.
_FOREIGN_PARAMETERS = ("content_type", "headers", "priority", "timeout")


def outputs_of(served: Served) -> dict[str, tuple[str, list[int]]]:
    """Each output's data type and shape."""
    flags = {"anomaly": "BOOL", "anomaly_score": "FP64", "reconstruction_anomaly": "BOOL"}
    vectors = (flags if served.facts.options.detector != "none" else {}) | {
        "reconstruction_error": "FP64",
        "t2": "FP64",
        "missing": "INT64",
    }
    return {name: (datatype, [-1]) for name, datatype in vectors.items()} | {
        "scores": ("FP64", [-1, served.score_layout.width]),
        "reconstruction": ("FP64", [-1, served.layout.width]),
    }


@dataclass(frozen=True)
class Inference:
    json_length: int | None
    pinned: bool

    def answer(self, served: Served, body: Body, state: str | None, room: Room) -> Answer:
        scratch, content = room.scratch, unwrap(body, room.limits, room.scratch).content
        request, values = read_request(content, self.json_length, room.limits)
        parameters = _checked_parameters(request)
        outputs = _chosen_outputs(served, request, parameters.get("binary_data_output") is True)
        options = {
            "include": [name for name in ("scores", "reconstruction") if name in outputs],
            "false_alarm_rate": parameters.get("false_alarm_rate"),
        }
        task = Task("score", "", parse_options(ScoreOptions, options).question, pinned=self.pinned)
        table = as_table(request, values, served.layout.width)
        batch = Batch(blocks_of(table, served.layout), str(parameters.get("state") or "") or state)

        result = Answer({})
        parts = results(served, task, batch, batch.state, room, result)
        scored = Results(parts, result.envelope.copy, None, scratch)
        head: dict[str, object] = {
            "model_name": served.record.model,
            "model_version": str(served.record.version),
            "id": request.id or "",
            "parameters": scored.envelope,
        }
        with (scratch / "reply").open("wb") if scratch else BytesIO() as out:
            result.envelope[JSON_LENGTH] = write_response(scored, head, outputs, out)
            result.content = out.getvalue() if isinstance(out, BytesIO) else Path(out.name)
        return result


def _checked_parameters(request: InferenceRequest) -> dict[str, object]:
    parameters = request.parameters or {}
    for name in parameters.keys() - {*_OWN_PARAMETERS, *_FOREIGN_PARAMETERS}:
        hint = suggestion(name, _OWN_PARAMETERS)
        raise Invalid("unknown_option", f"Unknown parameter {quote(name)}. {hint}")
    return parameters


def _chosen_outputs(served: Served, request: InferenceRequest, binary: bool) -> dict[str, bool]:
    """For each output that is wanted, whether it is wanted as binary data."""
    known = outputs_of(served)
    chosen = {}
    for output in request.outputs or ():
        if output.name not in known:
            hint = suggestion(output.name, known)
            raise Invalid("unknown_option", f"Unknown output {quote(output.name)}. {hint}")
        own = output.parameters.binary_data if output.parameters else None
        chosen[output.name] = binary if own is None else own
    return chosen or dict.fromkeys(known, binary)

"""An MLServer custom runtime, in the server's own process, without metrics, gzip or logs.

JSON takes the inference protocol's route. MLServer's REST server has no binary tensors, so npy
takes a custom endpoint.
"""

import asyncio

from fastapi import Request, Response
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.handlers import custom_handler
from mlserver.types import InferenceResponse

from benchmarks.peers.scoring import Scorer
from benchmarks.peers.tuning import HOST, PORT, tune_embedded_uvicorn


class Plant(MLModel):
    async def load(self):
        self.scorer = Scorer()
        return True

    async def predict(self, payload):
        fields = self.scorer.score(NumpyCodec.decode_input(payload.inputs[0]))
        outputs = [NumpyCodec.encode_output(name, values) for name, values in fields.items()]
        return InferenceResponse(model_name=self.name, outputs=outputs)

    @custom_handler(rest_path="/score-npy")
    async def score_npy(self, request: Request) -> Response:
        return Response(self.scorer.score_npy(await request.body()), media_type="application/x-npy")


async def main():
    # The host is that of its gRPC server too, which cannot be turned off.
    settings = Settings(
        host=HOST,
        http_port=PORT,
        grpc_port=0,
        metrics_endpoint=None,
        parallel_workers=0,
        gzip_enabled=False,
        debug=False,
    )
    await MLServer(settings).start([ModelSettings(name="plant", implementation=Plant)])


if __name__ == "__main__":
    tune_embedded_uvicorn()
    asyncio.run(main())

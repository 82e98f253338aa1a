"""The handler behind Starlette, one call at a time on a worker thread, as in huggingface-inference-toolkit."""

import sys

import anyio
import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handler import EndpointHandler

_handler, _semaphore = EndpointHandler(), anyio.Semaphore(1)


async def _handle_request(request: Request) -> Response:
    body = orjson.loads(await request.body())
    async with _semaphore:
        return Response(orjson.dumps(await anyio.to_thread.run_sync(_handler, body)), media_type="application/json")


uvicorn.run(
    Starlette(routes=[Route("/", _handle_request, methods=["POST"])]), port=int(sys.argv[1]), log_level="warning"
)

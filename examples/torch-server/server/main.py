"""Serves a causal language model on the CPU, through OpenAI's completions API."""

import argparse
import json
import time
import uuid
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from model import Model
from protocol import Completion, Json, parse_job, read
from scheduler import Scheduler
from transformers import AutoTokenizer


def event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


class Server:
    def __init__(self, folder: Path) -> None:
        self.name = folder.resolve().name
        self.tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
        self.model = Model(folder)
        self.scheduler = Scheduler(self.model)

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def models(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": self.name, "object": "model"}]})

    async def completions(self, request: web.Request) -> web.StreamResponse:
        try:
            body = json.loads(await request.read())
            job = parse_job(body, self.tokenizer, self.model.context_length)
            stream = read(body, "stream", False, bool)
            include_usage = read(read(body, "stream_options", {}, dict), "include_usage", False, bool)
        except (ValueError, web.HTTPRequestEntityTooLarge) as problem:
            error = {"message": str(problem), "type": "invalid_request_error", "param": None, "code": None}
            return web.json_response({"error": error}, status=400)

        completion = Completion(job, self.tokenizer)
        head = {
            "id": f"cmpl-{uuid.uuid4().hex}",
            "object": "text_completion",
            "created": int(time.time()),
            "model": self.name,
        }
        try:
            if stream:
                return await self.stream(request, completion, head, include_usage)
            text = "".join([completion.add(token) async for token in self.scheduler.generate(job)])
            choice = completion.choice(text, completion.tokens)
            return web.json_response(head | {"choices": [choice], "usage": completion.usage()})
        finally:
            job.done = True

    async def stream(
        self, request: web.Request, completion: Completion, head: Json, include_usage: bool
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async for token in self.scheduler.generate(completion.job):
                await response.write(event(head | {"choices": [completion.choice(completion.add(token), [token])]}))
            if include_usage:
                await response.write(event(head | {"choices": [], "usage": completion.usage()}))
            await response.write_eof(b"data: [DONE]\n\n")
        return response


async def make_app(folder: Path) -> web.Application:
    server = Server(folder)
    app = web.Application()
    app.router.add_get("/health", server.health)
    app.router.add_get("/v1/models", server.models)
    app.router.add_post("/v1/completions", server.completions)
    app.on_cleanup.append(lambda _: server.scheduler.drain())
    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a folder with the config, tokenizer and weights")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    if not (arguments.model / "config.json").is_file():
        parser.error(f"{arguments.model} has no config.json")
    web.run_app(make_app(arguments.model), host="127.0.0.1", port=arguments.port, handler_cancellation=True)


if __name__ == "__main__":
    main()

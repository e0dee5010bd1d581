"""A model on loopback that answers at once, in OpenAI's chat protocol, streamed or not."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Json


def body_for(text: str, streams: bool) -> bytes:
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "delta" if streams else "message": message, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
    reply = json.dumps({"id": "scripted", "model": "scripted", "created": 0, "choices": [choice], "usage": usage})
    return (f"data: {reply}\n\ndata: [DONE]\n\n" if streams else reply).encode()


class ScriptedModel:
    """`answer` gives the reply to a request, or None for an outage. It is called by one request at a time."""

    def __init__(self, answer: Callable[[Json], str | None]) -> None:
        one_at_a_time = threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                self.reply(404, "application/json", b"{}")

            def do_POST(self) -> None:
                request: Json = json.loads(self.rfile.read(int(self.headers["content-length"])))
                with one_at_a_time:
                    text = answer(request)
                if text is None:
                    return self.reply(503, "application/json", b'{"error": {"message": "scripted outage"}}')
                streams = bool(request.get("stream"))
                self.reply(200, "text/event-stream" if streams else "application/json", body_for(text, streams))

            def reply(self, status: int, kind: str, body: bytes) -> None:
                self.send_response(status)
                self.send_header("content-type", kind)
                self.send_header("content-length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            def handle_error(self, *_: object) -> None:
                """A client that is killed hangs up in mid-request."""

        self.server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/v1"

    def __enter__(self) -> "ScriptedModel":
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()

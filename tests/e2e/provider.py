"""A scripted model on loopback. It speaks the three APIs, streamed, and rejects what their vendors would reject."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 50
PRICE = "price = { input = 10, output = 100, cached = 1 }"
DOLLARS_EACH = (600 * 10 + 400 * 1 + 50 * 100) / 1e6  # a reply's cost at that price


@dataclass
class Reply:
    calls: list = field(default_factory=list)  # (tool, arguments)
    text: str = ""
    cut_off: bool = False
    status: int = 200
    error: dict | None = None
    headers: dict = field(default_factory=dict)


def call(tool, **arguments):
    return Reply([(tool, arguments)])


def edit_and_submit(old, new, path="src/app.sh", **submission):
    return Reply([("edit", {"path": path, "old": old, "new": new}), ("submit", {"summary": "Scripted.", **submission})])


def propose(*titles):
    return call("propose", actions=[{"title": title, "target": title, "instructions": "Do it."} for title in titles])


GIVE_UP = call("submit", summary="Nothing to gain.", give_up=True)
HALVE = edit_and_submit("cost=100", "cost=50")


class Request:
    def __init__(self, path, headers, body):
        self.api = path.rsplit("/", 1)[1]
        self.headers, self.body = headers, body
        self.text = json.dumps(body)
        items = body.get("messages") or body["input"]
        system = json.dumps(body.get("system") or body.get("instructions") or items[0])
        roles = {"You are the Orchestrator": "plan", "You are a specialist": "write", "You read a patch": "review"}
        roles |= {"You write a differential test": "test", "You write a benchmark": "benchmark"}
        self.duty = next((duty for words, duty in roles.items() if words in system), "diagnose")
        first = next(item["content"] for item in items if item.get("role") == "user")
        self.brief = first if isinstance(first, str) else first[0]["text"]
        self.title = self.brief.splitlines()[1]
        replies = [i for i, item in enumerate(items) if item.get("role") == "assistant"]
        self.turn = 1 + len(replies)
        last_reply = max(replies, default=len(items))
        self.last = json.dumps([item for item in items[last_reply + 1 :] if item.get("type") != "function_call"])

    def is_first_plan(self):
        return "Nothing has been tried" in self.brief and "came to" not in self.brief

    def fault(self):
        """What the vendor would answer with a 400."""
        if self.text.count('"signed"') != self.turn - 1 - self.text.count("This reply was cut off"):
            return "a reasoning block was not sent back unchanged"
        for turn in range(1, self.turn):
            if self.text.count(f'"call_{turn}_0"') == 1:
                return "a tool call has no result"
        return None


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def anthropic_events(reply, calls):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    yield {"type": "message_start", "message": {"content": [], "usage": usage}}
    blocks = [
        ({"type": "thinking", "thinking": ""}, "signature", "signed"),
        ({"type": "text", "text": ""}, "text", reply.text),
    ]
    blocks += [
        ({"type": "tool_use", "id": id, "name": name, "input": {}}, "partial_json", text) for id, name, text in calls
    ]
    for index, (block, part, text) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for half in halves(text):
            yield {"type": "content_block_delta", "index": index, "delta": {part: half}}
        yield {"type": "ping"}
    stop = "max_tokens" if reply.cut_off else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def chat_events(reply, calls):
    deltas = [{"reasoning_content": "signed"}, *({"content": half} for half in halves(reply.text))]
    for index, (id, name, text) in enumerate(calls):
        deltas.append({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in halves(text)]
    yield from ({"choices": [{"delta": delta}]} for delta in deltas)
    yield {"choices": [{"delta": {}, "finish_reason": "length" if reply.cut_off else "stop"}]}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    yield {"choices": [], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS}}}


def responses_events(reply, calls):
    items = [{"type": "reasoning", "encrypted_content": "signed"}]
    items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]})
    items += [{"type": "function_call", "call_id": id, "name": name, "arguments": text} for id, name, text in calls]
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    status = "incomplete" if reply.cut_off else "completed"
    details = {"input_tokens_details": {"cached_tokens": CACHED_TOKENS}}
    yield {"type": f"response.{status}", "response": {"status": status, "usage": {**usage, **details}}}


EVENTS = {"messages": anthropic_events, "completions": chat_events, "responses": responses_events}


class Provider:
    """Each of `duties` maps a Request to a Reply, or to None for the usual one. What one raises, `close` raises."""

    def __init__(self, tls=None, **duties):
        self.duties = duties
        self.requests = []
        self.errors = []
        self.closing = threading.Event()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.refuse(Reply(status=404 if self.has_key() else 401, error={"message": "no"}))

            def do_POST(self):
                request = Request(
                    self.path, self.headers, json.loads(self.rfile.read(int(self.headers["content-length"])))
                )
                provider.requests.append(request)
                reply = provider.answer(request) if self.has_key() else Reply(status=401, error={"message": "bad key"})
                if reply.status != 200:
                    return self.refuse(reply)
                self.send_response(200)
                self.end_headers()
                calls = [
                    (f"call_{request.turn}_{i}", name, json.dumps(args)) for i, (name, args) in enumerate(reply.calls)
                ]
                for event in EVENTS[request.api](reply, calls):
                    self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

            def has_key(self):
                return self.headers.get("x-api-key") == KEY or self.headers.get("authorization") == f"Bearer {KEY}"

            def refuse(self, reply):
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps({"error": reply.error or {"message": "scripted"}}).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.handle_error = lambda *_: None  # Arbor may hang up first
        self.url = f"http://127.0.0.1:{self.server.server_port}/v1"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request):
        if fault := request.fault():
            return Reply(status=400, error={"message": fault})
        usual = {
            "plan": propose("Lower the cost") if request.is_first_plan() else propose(),
            "write": GIVE_UP,
            "review": call("review", verdict="pass"),
            "test": Reply(text="No test."),
            "benchmark": Reply(text="No benchmark."),
            "diagnose": call("report", cause="Scripted."),
        }
        try:
            return self.duties.get(request.duty, lambda _: None)(request) or usual[request.duty]
        except Exception as error:
            self.errors.append(error)
            return Reply(status=400, error={"message": "the test's script failed"})

    def asked(self, duty):
        return [request for request in self.requests if request.duty == duty]

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()
        if self.errors:
            raise self.errors[0]

"""An OpenAI-compatible server whose ways are set by src/ways.txt and by flags. It reports `cost` as each prompt's
tokens, so that a test can have an objective that does not depend on time."""

import contextlib
import fcntl
import hashlib
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HELP = """usage: stub [options]
-p,   --port N          where to listen
-c,   --cost N          what a request costs; this replaces
                        --old-cost, which is gone
--fault NAME            how to go wrong
--bonus N               lowers the cost
--spare N               does nothing
--weights FILE          holds the cost
"""

START = os.urandom(8).hex()

if "--help" in sys.argv:
    sys.exit(print(HELP))
ways = {"cost": "100", "fault": "", "bonus": "0"}
ways.update(word.split("=", 1) for word in Path("src/ways.txt").read_text().split())
for flag, value in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    if f"{flag} " not in HELP or flag == "--old-cost":
        sys.exit(f"error: invalid argument: {flag}")
    ways[flag[2:]] = value
if "weights" in ways:
    ways["cost"] = Path(ways["weights"]).read_text()
fault = ways["fault"]
first_answers = {}
served = itertools.count(1)


def log(name, text):
    if "log" in ways:
        with open(f"{ways['log']}/{name}", "a") as file:
            file.write(text + "\n")


def word(prompt, place):
    return " w" + hashlib.md5(f"{prompt}{place}".encode()).hexdigest()[:5]


def answer(prompt, count):
    """The tokens that this server picks: the likeliest at each place, unless it has a fault."""
    right = [word(prompt, place) for place in range(count)]
    is_prose = prompt[0].isupper()
    cut = count - 1 - len(prompt) % 5
    picked = {
        "shorten": right[: count // 2 + 1],
        "pad": right[:-1] + [""],
        "garble": right[:2] + [" junk"] * (count - 2),
        "garble-load": right if is_prose else [" junk"] * count,
        "garble-some": right if is_prose or next(served) % 10 else [" junk"] * count,
        "pad-load": right if is_prose else right[:cut] + [""] * (count - cut),
        "lossy": right[:14] + [" junk"] * (count - 14),
        "replay": first_answers.setdefault(count, right),
        "drift-and-end": [*right[:9], " close"][:count],
        "drift": right[:9] + [" close"] * (count - 9),
    }
    return picked.get(fault, right)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self.reply(200 if self.path in ("/health", "/v1/models") else 404, {"data": [{"id": "stub"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/stop_profile":
            kernel = {"ph": "X", "cat": "kernel", "name": "flash_fwd_kernel", "ts": 0, "dur": 9, "args": {"device": 0}}
            Path(os.environ["TRACES"], "trace.json").write_text(json.dumps({"traceEvents": [kernel]}))
        if self.path == "/forget":
            log("prompts", json.dumps([START, "forget"]))
        if self.path != "/v1/completions":
            return self.reply(200, {})
        log("prompts", json.dumps([START, body["prompt"]]))
        if "cache" in ways:
            Path.home().joinpath(ways["cache"], f"{body['max_tokens']}-{body['prompt'][0].isupper()}").touch()
        if "strict" in ways and body.keys() & {"ignore_eos", "repetition_penalty"}:
            return self.reply(422, {"detail": "Unexpected keys in the request"})
        if body.get("repetition_penalty") != 1 and "strict" not in ways and body["prompt"] != "Hello":
            return self.reply(500, {"error": {"message": "the model's own penalty would apply"}})
        if fault == "refuse" or body["model"] != "stub":
            return self.reply(500, {"error": {"message": "no luck"}})
        if fault == "run-out" or (fault == "run-out-on-hello" and body["prompt"] == "Hello"):
            print("RuntimeError: CUDA out of memory", flush=True)
            os._exit(1)
        if fault == "hang":
            time.sleep(1000)
        self.send_response(200)
        self.end_headers()
        tokens = answer(body["prompt"], body["max_tokens"])[: 12 if "strict" in ways else None]
        for place, token in enumerate(tokens):
            if fault == "drop" and place == 1:
                return
            choice = {"text": token, "finish_reason": "length" if place + 1 == len(tokens) else None}
            if body.get("logprobs"):
                rivals = {token: -1, " close": -1.01}
                choice["logprobs"] = {"tokens": [token], "token_logprobs": [-1], "top_logprobs": [rivals]}
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        usage = {"prompt_tokens": int(ways["cost"]) - int(ways["bonus"]), "completion_tokens": len(tokens)}
        self.wfile.write(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\ndata: [DONE]\n\n".encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        self.socket.bind(self.server_address)  # without the usual look-up of this host's name

    def handle_error(self, request, address):
        pass


log(
    "starts",
    json.dumps({"args": sys.argv[3:], "gpus": os.getenv("CUDA_VISIBLE_DEVICES"), "seed": os.getenv("ARBOR_SEED")}),
)
if "cache" in ways:
    log("cached", json.dumps(sorted(os.listdir(Path.home() / ways["cache"]))))
if fault == "die" and "spare" not in ways:
    print("fatal: the spare is missing", *(f"frame {i}" for i in range(50)), sep="\n", flush=True)
    os.kill(os.getpid(), signal.SIGSEGV)
with open(f"{ways['log']}/loading" if "loads-alone" in ways else os.devnull, "w") as lock:
    try:
        fcntl.flock(lock, fcntl.LOCK_NB | (fcntl.LOCK_EX if "loads-alone" in ways else fcntl.LOCK_SH))
    except BlockingIOError:
        log("clashes", "1")
        sys.exit("another server is loading")
    time.sleep(float(ways.get("loading", 0)))
if fault == "never-ready":
    time.sleep(1000)
subprocess.Popen(["sleep", "1000"], start_new_session=True)  # a worker that nobody waits for
with contextlib.suppress(KeyboardInterrupt):
    Server(("127.0.0.1", int(ways["port"])), Handler).serve_forever()

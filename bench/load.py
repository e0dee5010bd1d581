"""How much the load generator can take on one core, against a stub on loopback that runs on another."""

import json
import multiprocessing
import os
import resource
import selectors
import socket
import subprocess
import time

from harness import ARBOR

STREAMS = 512
TOKENS = 500


def chunk(event: object) -> bytes:
    data = f"data: {json.dumps(event)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
CHOICE = {"index": 0, "text": " token", "logprobs": None, "finish_reason": None, "stop_reason": None}
TOKEN = chunk({"id": "cmpl-" + 32 * "0", "object": "text_completion", "model": "stub", "choices": [CHOICE]})
END = chunk({"choices": [], "usage": {"prompt_tokens": 128, "completion_tokens": TOKENS}}) + b"0\r\n\r\n"


def serve(listener: socket.socket, core: int, pace: float) -> None:
    """Each open stream gets a token, in a packet of its own, every `pace` seconds."""
    os.sched_setaffinity(0, {core})
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    clients: dict[int, socket.socket] = {}
    left: dict[socket.socket, int] = {}
    due = time.monotonic()
    while True:
        for key, _ in selector.select(0 if left else None):
            if key.fileobj is listener:
                client = listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                clients[selector.register(client, selectors.EVENT_READ).fd] = client
            elif not (request := clients[key.fd].recv(65536)):
                selector.unregister(key.fileobj)
            elif request.endswith(b"}"):
                clients[key.fd].sendall(HEAD)
                left[clients[key.fd]] = TOKENS
        if time.monotonic() < due:
            continue
        due = max(due + pace, time.monotonic() - 10 * pace)
        for client in list(left):
            left[client] -= 1
            client.sendall(TOKEN)
            if left[client] == 0:
                client.sendall(END)
                del left[client]


def measure(pace: float) -> None:
    own, other = sorted(os.sched_getaffinity(0))[:2]
    with socket.create_server(("127.0.0.1", 0), backlog=2 * STREAMS) as listener:
        stub = multiprocessing.Process(target=serve, args=(listener, other, pace), daemon=True)
        stub.start()
        command = ["taskset", "-c", str(own), ARBOR, "load", f"127.0.0.1:{listener.getsockname()[1]}", "--json"]
        options = f"--model stub --concurrency {STREAMS} --requests {2 * STREAMS} --output-tokens {TOKENS}"
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        metrics = json.loads(subprocess.check_output(command + options.split()))
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        stub.kill()
        stub.join()
    print(
        f"{STREAMS} streams, {f'a token each {1000 * pace:.0f} ms' if pace else 'as fast as the stub can'}: "
        f"{metrics['output_throughput']:,.0f} tokens/s, mean TPOT {metrics['mean_tpot_ms']:.3f} ms, "
        f"{cpu / metrics['duration']:.0%} of one core"
    )


if __name__ == "__main__":
    measure(0.008)
    measure(0)

"""Gathers waiting requests into batches, and generates their tokens on a worker thread."""

import asyncio
import os
import queue
import threading
import traceback
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from model import Batch, Model

MAX_BATCH = 16
GATHER_SECONDS = 0.01  # how long a batch waits for one more request
MIN_TEMPERATURE = 1e-5  # below this is greedy, since dividing by it could overflow


@dataclass
class Token:
    id: int
    logprob: float = 0.0
    top_logprobs: list[tuple[int, float]] = field(default_factory=list)
    finish_reason: str | None = None


@dataclass
class Job:
    prompt: list[int]
    max_tokens: int
    temperature: float
    ignore_eos: bool
    logprobs: int | None
    done: bool = False  # also set when the client goes away
    output: asyncio.Queue[Token] = field(default_factory=asyncio.Queue)


def sample(logits: torch.Tensor, job: Job) -> Token:
    if job.temperature < MIN_TEMPERATURE:
        token = Token(int(logits.argmax()))
    else:
        token = Token(int(torch.multinomial(torch.softmax(logits / job.temperature, dim=-1), 1)))
    if job.logprobs is not None:
        logprobs = torch.log_softmax(logits, dim=-1)
        values, ids = logprobs.topk(job.logprobs)
        token.logprob = float(logprobs[token.id])
        token.top_logprobs = list(zip(ids.tolist(), values.tolist(), strict=True))
    return token


class Scheduler:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.loop = asyncio.get_running_loop()
        self.waiting: queue.Queue[Job] = queue.Queue()
        threading.Thread(target=self.work, name="model", daemon=True).start()

    async def generate(self, job: Job) -> AsyncIterator[Token]:
        self.waiting.put(job)
        while True:
            token = await job.output.get()
            yield token
            if token.finish_reason:
                return

    async def drain(self) -> None:
        """The process aborts if it exits in the middle of a forward step."""
        await asyncio.to_thread(self.waiting.join)

    def work(self) -> None:
        try:
            with torch.inference_mode():
                while True:
                    jobs = self.gather()
                    self.run(jobs)
                    for _ in jobs:
                        self.waiting.task_done()
        except BaseException:
            # Without this thread, every request would wait forever.
            traceback.print_exc()
            os._exit(1)

    def gather(self) -> list[Job]:
        jobs = [self.waiting.get()]
        with suppress(queue.Empty):
            while len(jobs) < MAX_BATCH:
                jobs.append(self.waiting.get(timeout=GATHER_SECONDS))
        return jobs

    def run(self, jobs: list[Job]) -> None:
        batch = Batch(self.model, [job.prompt for job in jobs])
        length = 0
        while not all(job.done for job in jobs):
            length += 1
            rows = zip(jobs, batch.forward(), strict=True)
            batch.append([self.model.eos_token if job.done else self.emit(job, row, length) for job, row in rows])

    def emit(self, job: Job, logits: torch.Tensor, length: int) -> int:
        token = sample(logits, job)
        if token.id == self.model.eos_token and not job.ignore_eos:
            token.finish_reason = "stop"
        elif length == job.max_tokens:
            token.finish_reason = "length"
        if token.finish_reason:
            job.done = True
        self.loop.call_soon_threadsafe(job.output.put_nowait, token)
        return token.id

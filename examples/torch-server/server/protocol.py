"""Translates between OpenAI's completions format and tokens."""

from typing import Any

from scheduler import Job, Token
from transformers import PreTrainedTokenizerBase

Json = dict[str, Any]

MAX_LOGPROBS = 20
INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


def read(body: Json, name: str, default: Any, *types: type) -> Any:
    value = body.get(name)
    if value is None:
        return default
    if type(value) not in types:  # isinstance would take true for an integer
        raise ValueError(f"{name} must be of type {' or '.join(kind.__name__ for kind in types)}")
    return value


def parse_job(body: Any, tokenizer: PreTrainedTokenizerBase, context_length: int) -> Job:
    """Raises ValueError on bad input."""
    if not isinstance(body, dict):
        raise ValueError("the body must be a JSON object")
    prompt = read(body, "prompt", "", str)
    prompt.encode()  # JSON allows lone surrogates, and the tokenizer does not
    job = Job(
        prompt=tokenizer.encode(prompt),
        max_tokens=read(body, "max_tokens", 16, int),
        temperature=read(body, "temperature", 1.0, int, float),
        ignore_eos=read(body, "ignore_eos", False, bool),
        logprobs=read(body, "logprobs", None, int),
    )
    if not job.prompt:
        raise ValueError("prompt must have at least one token")
    if job.max_tokens < 1:
        raise ValueError("max_tokens must be at least 1")
    if len(job.prompt) + job.max_tokens > context_length:
        raise ValueError(f"prompt and max_tokens together exceed the context of {context_length} tokens")
    if not 0 <= job.temperature <= 2:
        raise ValueError("temperature must be from 0 to 2")
    if job.logprobs is not None and not 0 <= job.logprobs <= MAX_LOGPROBS:
        raise ValueError(f"logprobs must be from 0 to {MAX_LOGPROBS}")
    return job


class Completion:
    """One job's reply, built a token at a time."""

    def __init__(self, job: Job, tokenizer: PreTrainedTokenizerBase) -> None:
        self.job = job
        self.tokenizer = tokenizer
        self.tokens: list[Token] = []
        self.decoded = 0

    def add(self, token: Token) -> str:
        """Returns the new text. Tokens are runs of bytes, so one that ends inside a character waits for the next."""
        self.tokens.append(token)
        text = self.decode(self.tokens[self.decoded :])
        if text.endswith(INCOMPLETE) and not token.finish_reason:
            return ""
        self.decoded = len(self.tokens)
        return text

    def decode(self, tokens: list[Token]) -> str:
        return str(self.tokenizer.decode([token.id for token in tokens], skip_special_tokens=True))

    def name(self, token_id: int) -> str:
        """Parts of characters all decode alike, and would collide as keys."""
        text = str(self.tokenizer.decode([token_id]))
        return f"token_id:{token_id}" if INCOMPLETE in text else text

    def choice(self, text: str, tokens: list[Token]) -> Json:
        logprobs = None
        if self.job.logprobs is not None:
            logprobs = {
                "tokens": [self.name(token.id) for token in tokens],
                "token_logprobs": [token.logprob for token in tokens],
                "top_logprobs": [
                    {self.name(other): value for other, value in [*token.top_logprobs, (token.id, token.logprob)]}
                    for token in tokens
                ],
            }
        return {"index": 0, "text": text, "logprobs": logprobs, "finish_reason": tokens[-1].finish_reason}

    def usage(self) -> Json:
        prompt, completion = len(self.job.prompt), len(self.tokens)
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}

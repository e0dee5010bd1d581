"""The model, and one forward step for a batch of sequences."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, DynamicCache


class Model:
    def __init__(self, folder: Path) -> None:
        self.network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, local_files_only=True).eval()
        self.context_length: int = self.network.config.max_position_embeddings
        self.eos_token: int = self.network.config.eos_token_id


class Batch:
    """Sequences that advance together, and their KV cache."""

    def __init__(self, model: Model, prompts: list[list[int]]) -> None:
        # Padding goes on the left, so that every row's newest token is in the last column.
        width = max(map(len, prompts))
        self.network = model.network
        self.tokens = torch.tensor([[model.eos_token] * (width - len(prompt)) + prompt for prompt in prompts])
        self.mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])
        self.positions = (self.mask.cumsum(dim=1) - 1).clamp(min=0)
        self.cache = DynamicCache(config=self.network.config)

    def forward(self) -> torch.Tensor:
        """Returns the logits of each row's next token."""
        output = self.network(
            input_ids=self.tokens,
            attention_mask=self.mask,
            position_ids=self.positions,
            cache=self.cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1]

    def append(self, tokens: list[int]) -> None:
        self.tokens = torch.tensor(tokens).unsqueeze(1)
        self.mask = torch.cat([self.mask, torch.ones_like(self.tokens)], dim=1)
        self.positions = self.positions[:, -1:] + 1

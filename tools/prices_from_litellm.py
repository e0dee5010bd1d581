"""Prints models/prices.toml, given a wheel of LiteLLM. `scripts/refresh-prices` runs it."""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

HEADING = """\
# List prices in dollars for a million tokens, and the models' limits. `price` under [model] replaces a price.
# scripts/refresh-prices writes this file. The figures are from LiteLLM {version} (MIT licence).
#
# A prompt of over `long_prompt` tokens costs `long_input` and `long_output` times as much. `lacks` has the efforts
# that a model rejects.
"""
WANTED = re.compile(r"(?!.*(\d{4}|audio|search|robot|gemma|customtools))(claude-|gpt-[4-9]|gemini-\d|o\d)")
RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


def line_for(name: str, model: dict[str, Any]) -> str:
    price = ", ".join(f"{key} = {1e6 * model[field]:.6g}" for key, field in RATES.items() if model.get(field))
    facts = [f"price = {{ {price} }}", f"max_tokens = {model['max_output_tokens']}"]
    for field in model:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field):
            facts.append(f"long_prompt = {tier[2]}000")
            for key in ("input", "output"):
                usual = model[RATES[key]]
                facts.append(f"long_{key} = {model.get(RATES[key] + tier[1], usual) / usual:.4g}")
    efforts = ("none", "minimal", "xhigh", "max")
    if lacks := [effort for effort in efforts if model.get(f"supports_{effort}_reasoning_effort") is False]:
        facts.append(f"lacks = {json.dumps(lacks)}")
    return f'"{name}" = {{ {", ".join(facts)} }}'


def main() -> None:
    wheel = Path(sys.argv[1])
    table = json.loads(zipfile.ZipFile(wheel).read("litellm/model_prices_and_context_window_backup.json"))
    print(HEADING.format(version=wheel.name.split("-")[1]))
    models = {
        name.removeprefix("gemini/"): model
        for name, model in table.items()
        if model.get("litellm_provider") in ("anthropic", "openai", "gemini")
        and model.get("supports_function_calling")
        and all(model.get(field) for field in (RATES["input"], RATES["output"], "max_output_tokens"))
    }
    print("\n".join(line_for(name, model) for name, model in sorted(models.items()) if WANTED.match(name)))


if __name__ == "__main__":
    main()

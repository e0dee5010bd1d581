"""Optuna on one landscape: given SAMPLER FAMILY SEED RUNS, it prints the best setting seen and its apparent gain."""

import json
import math
import random
import statistics
import sys
import warnings
from typing import Any

import optuna
from landscapes import HIGH, LOW, MOST_MEMORY, Knob, Value
from tuning import landscape_of


def suggested(trial: Any, knob: Knob) -> Value:
    if not knob.values:
        return float(trial.suggest_float(knob.name, LOW, HIGH, log=True))
    if knob.is_ordered:  # by its place, so that the sampler knows their order as Arbor does
        return knob.values[int(trial.suggest_int(knob.name, 0, len(knob.values) - 1))]
    return str(trial.suggest_categorical(knob.name, knob.values))


def sampler_named(name: str, seed: int) -> Any:
    options = {"seed": seed, "constraints_func": lambda trial: trial.user_attrs["excess"]}
    if name == "random":
        return optuna.samplers.RandomSampler(seed=seed)
    if name == "gp":
        return optuna.samplers.GPSampler(**options)
    return optuna.samplers.TPESampler(multivariate=name == "multivariate", **options)


def main() -> None:
    name, family, seed, runs = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    landscape = landscape_of(family, seed)
    noise = random.Random(f"{name} {family} {seed}")
    usable: list[tuple[float, dict[str, Value]]] = []

    def objective(trial: Any) -> float:
        """The log of the cost, which suits a Gaussian process. A crash is a broken constraint, so that it is learnt."""
        setting = {knob.name: suggested(trial, knob) for knob in landscape.knobs}
        crashes = landscape.at("crashes", setting) > 0
        memory = 0 if crashes else landscape.at("memory", setting)
        trial.set_user_attr("excess", [max(math.log(max(memory, 1) / MOST_MEMORY), -1) if not crashes else 1])
        if crashes:
            return usable[0][0]
        cost = landscape.at("loss", setting) + noise.gauss(0, landscape.noise)
        if memory <= MOST_MEMORY:
            usable.append((cost, setting))
        return cost

    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=sampler_named(name, seed))
    study.enqueue_trial({k.name: k.values.index(k.default) if k.is_ordered else k.default for k in landscape.knobs})
    study.optimize(objective, n_trials=runs)
    if family == "llama.cpp":  # most settings come up several times, and a user would average them
        usable = [(statistics.mean(cost for cost, other in usable if other == one), one) for _, one in usable]
    cost, setting = min(usable, key=lambda seen: seen[0])
    print(json.dumps({"knobs": setting, "gain": math.expm1(usable[0][0] - cost)}))


if __name__ == "__main__":
    main()

"""The tuning benchmark is fair only if Arbor and its rivals see one function, whose optimum is known."""

import dataclasses
import math
import random
import subprocess

import pytest
from landscapes import FAMILIES, HIGH, draw


@pytest.mark.parametrize("family", FAMILIES)
def test_the_script_and_the_formula_agree_and_no_setting_beats_the_optimum(family):
    landscape = dataclasses.replace(draw(family, 1), noise=0)
    script = landscape.files(300)["bench.sh"]
    chance = random.Random(1)
    for _ in range(20):
        setting = {k.name: chance.choice(k.values) if k.values else HIGH ** chance.random() for k in landscape.knobs}
        variables = {"PATH": "/usr/bin", **{name: str(value) for name, value in setting.items()}}
        done = subprocess.run(["sh", "-c", script], env=variables, text=True, capture_output=True)
        assert bool(done.returncode) == bool(landscape.at("crashes", setting))
        if done.returncode == 0:
            assert float(done.stdout.split()[1]) == pytest.approx(100 * math.exp(landscape.at("loss", setting)), 1e-4)
        assert landscape.advantage(setting) <= landscape.best_advantage()

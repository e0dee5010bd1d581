"""Seeded property tests of the kernel harness's parsers: signatures, launch lines and expressions."""

import importlib
import math
import random
import sys

import pytest

from harness import ROOT

sys.path.append(str(ROOT / "harness"))
errors = importlib.import_module("arbor_kernel.errors")
Expression = importlib.import_module("arbor_kernel.expression").Expression
parse_launches = importlib.import_module("arbor_kernel.native.launch").parse_launches
parse_signature = importlib.import_module("arbor_kernel.native.signature").parse_signature

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")

SIGNATURE = "float mix(int M, int N, const float a[M][N * 2], uint8_t b[(M + 7) / 8], float scale);"
SHAPE = {"M": 3, "N": 5, "scale": 0.5}
PIECES = [*"()[],*/%+-.;\0\n \té", "const ", "int ", "M", "0", "1e308", "1e999", "9" * 400, "**", "local(4)"]


def mutants(seed, count=3000):
    chance = random.Random(1)
    for _ in range(count):
        text = seed
        for _ in range(chance.randint(1, 3)):
            start = chance.randint(0, len(text))
            end = start + chance.randint(0, 6)
            repeated = text[start:end] * chance.choice([0, 2, 70, 2000])
            text = text[:start] + chance.choice([repeated, chance.choice(PIECES)]) + text[end:]
        yield text


def readings(parse, texts, error):
    """What `parse` makes of those that it takes. Only `error` may refuse one, and with a short message."""
    read = []
    for text in texts:
        try:
            read.append(parse(text))
        except error as refusal:
            assert 0 < len(str(refusal)) < 3000, text
    assert read
    return read


def written(signature):
    def declaration(parameter):
        extents = "".join(f"[{extent.text}]" for extent in parameter.extents)
        return f"{'const ' * parameter.const}{parameter.element.name} {parameter.name}{extents}"

    result = signature.result.element.name if signature.result else "void"
    return f"{result} {signature.name}({', '.join(map(declaration, signature.parameters))})"


def test_a_signature_is_refused_or_survives_being_written_out():
    for signature in readings(parse_signature, mutants(SIGNATURE), errors.PlanError):
        assert written(parse_signature(written(signature))) == written(signature)
        assert len({parameter.name for parameter in signature.parameters}) == len(signature.parameters)
        assert {name for array in signature.arrays for e in array.extents for name in e.names} == set(signature.sizes)


def test_a_launch_is_refused_or_covers_whole_work_groups():
    signature = parse_signature(SIGNATURE)
    sources = mutants("// launch: mix global(M * 9, N / scale) local(4, 2)\n")
    for work, group in readings(lambda s: parse_launches(s, signature)[0].geometry(SHAPE), sources, errors.KernelError):
        assert 1 <= len(work) <= 3 and min(work) >= 1
        assert not group or all(items % size == 0 for items, size in zip(work, group, strict=True))


def test_an_expression_is_refused_or_finite():
    values = readings(lambda text: Expression(text, SHAPE)(SHAPE), mutants("2.5 * (M + -N) / 3 % 7 * 10"), ValueError)
    assert all(math.isfinite(value) for value in values)


def test_an_expression_has_the_value_that_it_was_made_with():
    chance = random.Random(1)

    def made(depth):
        if depth == 0:
            return chance.choice([("M", 3), ("N", 5), ("-2", -2)])
        (left, a), (right, b) = made(depth - 1), made(chance.randrange(depth))
        sign, value = chance.choice([("+", a + b), ("-", a - b), ("*", a * b), *([("/", a // b)] if b else [])])
        return f"({left} {sign} {right})", value

    for text, value in (made(4) for _ in range(300)):
        assert Expression(text, SHAPE)(SHAPE) == value, text


def test_long_texts_are_refused_with_their_limit():
    with pytest.raises(ValueError, match="over 500 characters"):
        Expression("1" + "+1" * 100_000, [])
    with pytest.raises(errors.PlanError, match="over 2000 characters"):
        parse_signature("void " + "f " * 100_000)
    with pytest.raises(errors.KernelError, match="over 2000 characters"):
        parse_launches("// launch: k global(" + ")local(" * 100_000, parse_signature(SIGNATURE))

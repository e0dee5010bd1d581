"""Compares tensors by the rule that native/c/buffers.c applies to arrays."""

from __future__ import annotations

from collections.abc import Sequence

import torch

_TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
_NUDGE = 8  # rounding errors
_DRIFT_ALLOWANCE = 8


def same_bits(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.dtype == other.dtype and one.shape == other.shape and bool(torch.equal(_bytes(one), _bytes(other)))


def nudged(value: object) -> object:
    """Moves a float tensor by a few units in its last place, which in half precision would be too far."""
    if not (isinstance(value, torch.Tensor) and value.dtype in (torch.float32, torch.float64)):
        return value
    return value * (1 + _NUDGE * torch.finfo(value.dtype).eps * (2 * torch.rand_like(value) - 1))


def mismatch(
    expected: torch.Tensor, got: torch.Tensor, tolerance: float | None, neighbours: Sequence[torch.Tensor] = ()
) -> str | None:
    """Describes the worst element, if one is wrong. `neighbours` are the reference's results for nudged inputs."""
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return f": expected {expected.dtype} of shape {list(expected.shape)}, got {got.dtype} of {list(got.shape)}"
    if same_bits(expected, got):
        return None
    if tolerance is None:
        tolerance = _TOLERANCES.get(expected.real.dtype, 0)
    want, have = _widened(expected), _widened(got)
    finite = want.isfinite()
    scale = float(want[finite].abs().mean().nan_to_num())
    error = (have - want).abs()
    if expected.real.is_floating_point():
        scale = max(scale, torch.finfo(expected.dtype).tiny)
    else:  # integers that differ may round to the same float
        error = error.clamp(min=1) * (expected != got)
    drift = torch.zeros_like(error)
    for neighbour in neighbours:
        if neighbour.shape == expected.shape:
            drift = drift.maximum((_widened(neighbour) - want).abs().nan_to_num(0, 0, 0))
    excess = error - tolerance * want.abs().clamp(min=scale) - _DRIFT_ALLOWANCE * drift
    # The order of operations decides between an infinity and NaN, so either stands for the other.
    excess = excess.masked_fill(~finite, 0)
    excess = excess.masked_fill((finite != have.isfinite()) | (~finite & (want == -have)), torch.inf)
    if excess.max() <= 0:
        return None
    index = tuple(int(subscript) for subscript in torch.unravel_index(excess.argmax(), excess.shape))
    values = f"expected {want[index].item():.9g}, got {have[index].item():.9g}"
    return f"{''.join(f'[{i}]' for i in index)}: {values} (tolerance {tolerance:g}, at a scale of {scale:.3g})"


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1).clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex() or tensor.dtype == torch.float64:
        return tensor
    return tensor.float() if tensor.is_floating_point() else tensor.double()

"""An OpenCL source states its launches in comments, run in order: `// launch: sgemm global(N, M) local(16, 16)`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import KernelError
from ..expression import Expression, Shape
from ..memory import round_up
from .signature import MAX_LENGTH, Signature

MAX_LAUNCHES = 8  # as in c/driver.h
_FORM = "// launch: KERNEL global(X, Y, Z) local(X, Y, Z), with one to three sizes; local is optional"


@dataclass(frozen=True)
class Launch:
    kernel: str
    global_sizes: list[Expression]
    local_sizes: list[Expression]

    def geometry(self, shape: Shape) -> tuple[list[int], list[int]]:
        """The global sizes, rounded up to whole work-groups, and the local sizes."""
        try:
            work = [max(1, int(size(shape))) for size in self.global_sizes]
            group = [max(1, int(size(shape))) for size in self.local_sizes]
        except ValueError as error:
            raise KernelError(f"in the launch of {self.kernel}, {error}") from None
        if max(work + group) >= 1 << 48:
            raise KernelError(f"the launch of {self.kernel} is too large: {work}")
        return ([round_up(items, size) for items, size in zip(work, group)] if group else work), group


def parse_launches(source: str, signature: Signature) -> list[Launch]:
    lines = re.findall(r"^[ \t]*//[ \t]*launch:(.*)$", source, re.MULTILINE)
    if not 1 <= len(lines) <= MAX_LAUNCHES:
        raise KernelError(f"the source has {len(lines)} launch lines, and needs 1 to {MAX_LAUNCHES}: {_FORM}")
    return [_launch(line.strip(), signature) for line in lines]


def _launch(line: str, signature: Signature) -> Launch:
    if len(line) > MAX_LENGTH:
        raise KernelError(f"a launch line is over {MAX_LENGTH} characters: write {_FORM}")
    match = re.fullmatch(r"(\w{1,63})\s+global\s*\((.+?)\)(?:\s*local\s*\((.+)\))?", line, re.ASCII)
    work, group = (match[2].split(","), match[3].split(",") if match[3] else []) if match else ([], [])
    if not match or len(work) > 3 or len(group) not in (0, len(work)):
        raise KernelError(f'cannot read the launch "{line}": write {_FORM}')
    try:
        return Launch(match[1], *([Expression(size, signature.scalars) for size in sizes] for sizes in (work, group)))
    except ValueError as error:
        raise KernelError(f"in the launch of {match[1]}, {error}") from None

"""The C types that a signature may use."""

from __future__ import annotations

import struct
from dataclasses import dataclass


@dataclass(frozen=True)
class Element:
    name: str  # as the generated call spells it
    code: str  # its letter in the struct module, by which c/buffers.c knows it too

    @property
    def size(self) -> int:
        return struct.calcsize(self.code)

    @property
    def is_float(self) -> bool:
        return self.code in "fd"

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        values = 1 << 8 * self.size
        return (0, values - 1) if self.code.isupper() else (-values // 2, values // 2 - 1)

    @property
    def default_range(self) -> tuple[float, float]:
        if self.is_float:
            return -1.0, 1.0
        if self.code in "iq":
            return -(1 << 15), (1 << 15) - 1  # signed overflow is undefined, so leave room for a product
        return self.limits

    @property
    def smallest_normal(self) -> float:
        return 2.0**-126 if self.code == "f" else 2.0**-1022

    @property
    def poison(self) -> bytes:
        """Fills outputs and guard zones. For floats it is a signalling NaN, which even `+= 0` changes."""
        bits = {"f": 0x7FA5A5A5, "d": 0x7FF5A5A5A5A5A5A5}.get(self.code)
        return b"\xa5" * self.size if bits is None else struct.pack("I" if self.size == 4 else "Q", bits)


_SPELLINGS = {
    "f": ("float",),
    "d": ("double",),
    "b": ("int8_t", "signed char"),
    "B": ("uint8_t", "unsigned char"),
    "h": ("int16_t", "short"),
    "H": ("uint16_t", "unsigned short"),
    "i": ("int32_t", "int"),
    "I": ("uint32_t", "unsigned", "unsigned int"),
    "q": ("int64_t", "long", "long long", "ptrdiff_t"),
    "Q": ("uint64_t", "unsigned long", "unsigned long long", "size_t"),
}
ELEMENTS = {name: Element(name, code) for code, names in _SPELLINGS.items() for name in names}

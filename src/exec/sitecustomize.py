"""Makes packages that are installed in editable mode load from a copy of their repository.

Python runs this as it starts, where Arbor has put its folder on PYTHONPATH.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # to import typing would slow every start
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

OTHERS = os.environ.get("ARBOR_COPIED_ROOTS", "").splitlines()
COPIES = [*zip(OTHERS[::2], OTHERS[1::2]), (os.environ["ARBOR_REPOSITORY"], os.environ["ARBOR_COPY"])]  # noqa: B905
real_folders: dict[str, str] = {}


def moved(path: str) -> str:
    folder, name = os.path.split(path) if path.endswith((".py", ".so")) else (path, "")
    if folder not in real_folders:
        real_folders[folder] = os.path.realpath(folder)
    real = os.path.join(real_folders[folder], name, "")
    for original, copy in COPIES:
        if real.startswith(original + "/") and not real.startswith((copy + "/", original + "/.arbor/")):
            inside = (copy + real[len(original) :]).rstrip("/")
            return inside if os.path.lexists(inside) or os.path.exists(inside + ".py") else path
    return path


class CopyFinder:
    """Asks the other finders, as each build tool has its own, and moves what they find."""

    def find_spec(self, name: str, *arguments: Any) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, *arguments) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is None or not spec.has_location or spec.origin is None or moved(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        folders = spec.submodule_search_locations
        return spec_from_file_location(
            name, moved(spec.origin), submodule_search_locations=folders and [moved(folder) for folder in folders]
        )


here = os.path.dirname(__file__)
sys.path[:] = [moved(path) for path in sys.path if path != here]
sys.meta_path.insert(0, CopyFinder())

# The installation's own file of this name still runs.
this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = this

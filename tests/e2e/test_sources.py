"""What the compiler and the linker do not check of the sources."""

import collections
import re

from harness import ROOT


def test_no_two_headers_define_a_type_of_one_name():
    """The linker would keep one's constructors and destructor for both, wherever they are not inlined."""
    headers = collections.defaultdict(list)
    for header in ROOT.glob("src/*/*.h"):  # arbor-init, a folder deeper, has a namespace of its own
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)[^;\n]*\{", header.read_text(), re.MULTILINE):
            headers[name].append(header.name)
    assert "Spec" in headers
    assert {name: files for name, files in headers.items() if len(files) > 1} == {}

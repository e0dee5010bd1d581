"""Compiles kernels and the fixed programs that run them."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import KernelError
from ..plan import Language
from .signature import Signature

C_FOLDER = Path(__file__).parent / "c"
_HOST_FLAGS = ["-O3", "-march=native", "-fopenmp"]
DEFAULT_FLAGS = {
    Language.C: _HOST_FLAGS,
    Language.CPP: _HOST_FLAGS,
    Language.OPENCL: [],
    Language.CUDA: ["-O3", "-arch=native"],
    Language.HIP: ["-O3"],
}


@dataclass(frozen=True)
class Program:
    """A kernel, and the files in `folder` that it is compiled to."""

    role: str
    source: Path
    language: Language
    flags: list[str]
    folder: Path

    @property
    def binary(self) -> Path:
        return self.folder / (self.role + (".cl" if self.language is Language.OPENCL else ".so"))

    @property
    def cache(self) -> Path:
        return self.folder / f"cache-{self.role}"

    @property
    def driver(self) -> Path:
        return self.folder / ("driver-host" if self.language.on_host else f"driver-{self.language.name.lower()}")


def compile_kernel(program: Program, signature: Signature, headers: Path) -> None:
    """Compiles the source and its generated caller as one unit, so C and C++ linkage both work."""
    if program.language is Language.OPENCL:  # the driver compiles it; #line keeps its name in the messages
        program.binary.write_bytes(f'#line 1 "{program.source.name}"\n'.encode() + program.source.read_bytes())
        return
    caller = program.folder / f"call-{program.role}{program.language.value[0]}"
    caller.write_text(_caller(program, signature))
    if program.language is Language.CUDA:
        options = ["-Xcompiler", "-fPIC", "-I", str(headers)]
    else:
        options = ["-fPIC", "-iquote", str(headers)]
    if program.language.on_host:
        options += ["-fno-semantic-interposition", "-Wl,-Bsymbolic,--no-undefined"]
    if program.language is Language.C:
        options += ["-Werror=implicit-function-declaration", "-Werror=int-conversion"]
    elif not any(flag.startswith(("-std=", "--std")) for flag in program.flags):
        options.append("-std=c++20" if program.language is Language.CPP else "-std=c++17")
    _compile(program.language, [*options, "-shared", str(caller), *program.flags, "-lm"], program.binary)


def compile_driver(program: Program) -> None:
    main = str(C_FOLDER / "driver.c")
    if program.language.on_host:
        _compile(Language.C, ["-O2", main, str(C_FOLDER / "host.c"), "-ldl"], program.driver)
    elif program.language is Language.OPENCL:
        _compile(Language.C, ["-O2", main, str(C_FOLDER / "opencl.c"), "-ldl", "-lOpenCL"], program.driver)
    else:
        compiled_main = program.folder / "driver.o"
        _compile(Language.C, ["-O2", "-fPIC", "-c", main], compiled_main)
        _compile(program.language, ["-O2", str(compiled_main), str(C_FOLDER / "gpu.cu"), "-ldl"], program.driver)


def compile_buffers(library: Path) -> None:
    options = ["-O3", "-march=native", "-fPIC", "-shared"]
    _compile(Language.C, [*options, str(C_FOLDER / "buffers.c"), "-lm"], library)


def _caller(program: Program, signature: Signature) -> str:
    language = program.language
    arguments = []
    for position, parameter in enumerate(signature.parameters):
        slot = f"arbor_arguments[{position}]"
        pointer = f"({'const ' * parameter.const}{parameter.element.name}*){slot}"
        if not parameter.extents:
            arguments.append(f"*{pointer}")
        else:  # in C, void* also suits a parameter that is declared with its extents
            arguments.append(slot if language is Language.C else pointer)
    call = f"{signature.name}({', '.join(arguments)})"
    if signature.result:
        kind, slot = signature.result.element.name, f"arbor_arguments[{len(arguments)}]"
        call = f"const {kind} arbor_result = {call};\n  "
        if language.on_host:
            call += f"*({kind}*){slot} = arbor_result"
        else:
            call += f"(void)GPU(Memcpy)({slot}, &arbor_result, sizeof arbor_result, GPU(MemcpyHostToDevice))"
    linkage = "" if language is Language.C else 'extern "C" '
    status = "0" if language.on_host else "(int)GPU(GetLastError)()"
    runtime = "" if language.on_host else f'#include "{C_FOLDER / "gpu.h"}"\n'
    return (
        f'{runtime}#include "{program.source.absolute()}"\n'
        "#include <stddef.h>\n#include <stdint.h>\n\n"
        f'{linkage}__attribute__((visibility("default"))) int arbor_call(void** arbor_arguments) {{\n'
        f"  {call};\n  return {status};\n}}\n"
    )


def _compiler(language: Language) -> list[str]:
    if language is Language.CUDA:
        return ["nvcc"]
    if language is Language.HIP:
        return ["hipcc", "-DARBOR_HIP"]
    variable, default = ("CC", "cc") if language is Language.C else ("CXX", "c++")
    return shlex.split(os.environ.get(variable) or default)


def _compile(language: Language, arguments: Sequence[str], output: Path) -> None:
    """The output appears whole or not at all, since a later build trusts what it finds."""
    partial = output.with_name(f"partial-{output.name}")
    command = [*_compiler(language), *arguments, "-o", str(partial)]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    except FileNotFoundError:
        raise KernelError(f"{command[0]} is not on PATH: install it") from None
    if done.returncode != 0:
        message = done.stdout.replace(f"{Path.cwd()}/", "").rstrip()
        raise KernelError(f"{command[0]} could not build {output.name}:\n{message}")
    partial.replace(output)

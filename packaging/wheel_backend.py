"""Packs the program as a wheel, and is the backend with which pip and uv build one from the sources.

python packaging/wheel_backend.py BUILD_FOLDER OUTPUT_FOLDER packs a build that is already there.
"""

import base64
import csv
import hashlib
import io
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAME = "arbor_optimiser"  # "arbor" is another project's on PyPI
VERSION = re.findall(r"project\(arbor VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
# The program is static. This is what the library needs that it preloads into benchmarks.
TAG = f"py3-none-manylinux_2_35_{platform.machine()}"
METADATA = f"""\
Metadata-Version: 2.2
Name: {NAME}
Version: {VERSION}
Summary: An autonomous performance optimiser that proves each gain
License: MIT
"""


def pack(build: Path, output: Path) -> str:
    data, info = f"{NAME}-{VERSION}.data", f"{NAME}-{VERSION}.dist-info"
    files: dict[str, tuple[bytes, int]] = {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cmake", "--install", build, "--strip", "--prefix", folder], check=True, capture_output=True)
        for path in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
            inner = path.relative_to(folder)
            place = f"scripts/{inner.name}" if inner.parts[0] == "bin" else f"data/{inner}"
            files[f"{data}/{place}"] = path.read_bytes(), path.stat().st_mode
    files[f"{info}/METADATA"] = METADATA.encode(), 0o100644
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode(), 0o100644
    record = io.StringIO()
    for name, (content, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        csv.writer(record).writerow([name, f"sha256={digest}", len(content)])
    files[f"{info}/RECORD"] = f"{record.getvalue()}{info}/RECORD,,\r\n".encode(), 0o100644

    wheel = output / f"{NAME}-{VERSION}-{TAG}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, (content, mode) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel.name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    subprocess.run([ROOT / "scripts/build", "--program"], check=True)
    return pack(ROOT / "build", Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    top = f"{NAME}-{VERSION}"
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for path in subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]:
            archive.add(ROOT / path, f"{top}/{path}")
        entry = tarfile.TarInfo(f"{top}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA.encode()))
    return f"{top}.tar.gz"


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))

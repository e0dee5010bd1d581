"""Each package installs outside the checkout, and runs a campaign. scripts/release tries its packages with these."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from provider import Provider

from harness import IN_CONTAINER, ROOT, Repo

PROJECT = {
    "arbor.toml": "[target]\nbench = '. ./work.sh; echo answer $((ARBOR_SEED % 1000)); echo cost: $((cost / N))'\n"
    "edit = ['work.sh']\n[objective]\nmetric = 'cost'\ngoal = 'min'\n[knobs.N]\nvalues = [1, 2]\ndefault = 1\n",
    "work.sh": "cost=100\n",
}
UV = ROOT / ".tools/bin/uv"
UBUNTU_22_04_GLIBC = (2, 35)


def output(*words, **options):
    return subprocess.check_output(words, text=True, **options)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if "ARBOR_PACKAGES" in os.environ:
        return Path(os.environ["ARBOR_PACKAGES"])
    folder = tmp_path_factory.mktemp("packages")
    output(ROOT / "scripts/package", folder)
    return folder


@pytest.fixture
def public():
    """A folder that an ordinary user can reach, as pytest's own are private."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def assert_runs_a_campaign(arbor, public):
    """As an ordinary user, in a default container."""
    repo = Repo(public / "user", PROJECT)
    as_user = ["--user", "65534"] if os.getuid() == 0 else []
    if as_user:
        output("chown", "-R", "65534:65534", repo.folder)
    environment = {"HOME": str(repo.home), "PATH": "/usr/bin:/bin"}
    result = json.loads(output(*IN_CONTAINER, *as_user, arbor, "run", "--json", cwd=repo.path, env=environment))
    assert (result["proven"], result["knobs"]) == (True, {"N": 2})


def test_the_deb_needs_only_git(packages, public):
    [package] = packages.glob("*.deb")
    assert output("dpkg", "-f", package, "Depends").split()[0::4] == ["git"]
    (public / "var/lib/dpkg").mkdir(parents=True)
    output("dpkg", f"--root={public}", "--log=/dev/null", "--force-depends,not-root,bad-path", "--install", package)
    assert_runs_a_campaign(public / "usr/bin/arbor", public)


def test_pip_installs_the_wheel(packages, public):
    [wheel] = packages.glob("*.whl")
    output(sys.executable, "-m", "venv", "--without-pip", public / "env")
    output(sys.executable, "-m", "pip", "--python", public / "env/bin/python", "install", "--no-index", wheel)
    assert_runs_a_campaign(public / "env/bin/arbor", public)


def install_with_uv(source, public):
    places = {f"UV_{name}_DIR": str(public / name.lower()) for name in ("TOOL", "TOOL_BIN", "CACHE")}
    output(UV, "tool", "install", "--no-index", "--python", sys.executable, source, env=os.environ | places)
    return public / "tool_bin/arbor"


def test_uv_installs_the_wheel(packages, public):
    [wheel] = packages.glob("*.whl")
    assert_runs_a_campaign(install_with_uv(wheel, public), public)


@pytest.mark.skipif(
    "ARBOR_PACKAGES" not in os.environ, reason="it compiles Arbor again, so only scripts/release runs it"
)
def test_uv_installs_from_a_git_url(public):
    assert_runs_a_campaign(install_with_uv(f"git+{ROOT.as_uri()}", public), public)


@pytest.fixture
def bare_root(packages, tmp_path):
    """A root file system with Arbor, git and a shell. Returns it, and what runs Arbor in its repository."""
    root = tmp_path / "root"
    repo = Repo(root / "user", PROJECT)
    [tarball] = packages.glob("*.tar.gz")
    output("tar", "--extract", "--strip-components=1", "--file", tarball, "--directory", root)
    for program in ("/usr/bin/git", "/bin/sh"):
        for path in [program, *re.findall(r"/\S+", output("ldd", program))]:
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
    (root / "tmp").mkdir()
    enter = ["bwrap", "--bind", root, "/", "--dev", "/dev", "--proc", "/proc", "--chdir", "/user/my project"]

    def arbor(*words):
        environment = {"PATH": "/usr/bin:/bin", "HOME": "/user/home"}
        done = subprocess.run([*enter, "/bin/arbor", *words, "--json"], env=environment, text=True, capture_output=True)
        return json.loads(done.stdout)

    return root, repo, arbor


def test_the_tarball_needs_only_git_and_a_shell(bare_root):
    root, repo, arbor = bare_root
    assert "NEEDED" not in output("readelf", "--dynamic", root / "bin/arbor")
    # The library that is preloaded into benchmarks is built in, and is the one part that uses the host's glibc.
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", output("readelf", "--version-info", ROOT / "build/arbor-watch"))
    assert max((int(major), int(minor)) for major, minor in versions) <= UBUNTU_22_04_GLIBC
    patch = Path(repo.patch({"work.sh": "cost=50\n"}))
    assert arbor("try", "--patch", f"/user/{patch.name}")["outcome"] == "kept"
    result = arbor("run")
    assert (result["proven"], result["knobs"]) == (True, {"N": 2})


def test_tls_finds_the_certificates_of_another_distribution(bare_root, tmp_path):
    root, repo, arbor = bare_root
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=DNS:gateway.localhost"]
    output("openssl", *request, "-keyout", key, "-out", certificate, stderr=subprocess.DEVNULL)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    provider = Provider(tls=tls)
    try:
        url = provider.url.replace("http://127.0.0.1", "https://gateway.localhost")
        repo.configure("[objective]", f"[model]\napi = 'openai'\nname = 'any'\nurl = '{url}'\nretries = 0\n[objective]")
        repo.commit()
        assert "certificate" in json.dumps(arbor("doctor")).lower() and not provider.requests
        (root / "etc/pki/tls/certs").mkdir(parents=True)
        shutil.copy(certificate, root / "etc/pki/tls/certs/ca-bundle.crt")
        arbor("doctor")
        assert provider.requests
    finally:
        provider.close()

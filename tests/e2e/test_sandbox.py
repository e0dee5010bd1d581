"""What commands can reach, in namespaces and under Landlock. All that they aim at is the test's own."""

import ctypes
import errno
import json
import os
import shlex
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import container
import pytest
from support import app, in_every_sandbox, run_with_mounts, run_with_no_sandbox_at_hand

SETXATTR = 188
COST = "[objective]\nmetric = 'cost'\ngoal = 'min'\n"
PRELUDE = """
import contextlib, ctypes, os, shutil, socket, subprocess, sys

@contextlib.contextmanager
def refused():
    try:
        yield
    except OSError:
        return
    raise AssertionError("it was allowed")

outside, home = "@OUTSIDE@", os.path.expanduser("~")
"""


@pytest.fixture
def looking(make, sandbox):
    """A repository whose build runs the given Python. A build runs once, and may write more than other commands."""

    def make_looking(code, more="", files=None):
        config = f"[target]\nbuild = '{sys.executable} -S look.py'\nbench = 'true'\n{sandbox}{more}"
        return make({"arbor.toml": config, "look.py": PRELUDE + textwrap.dedent(code), **(files or {})})

    return make_looking


def passes(repo):
    result = repo.arbor("profile")
    assert result.status == 0, result.answer


def test_doctor_names_the_sandbox_in_force(simple, sandbox):
    repo = simple()
    found = repo.plain("doctor").stdout
    assert ("Landlock and seccomp" in found) == repo.is_contained and "have no network" in found


def test_a_host_with_no_sandbox_is_refused_with_the_remedies(simple):
    repo = simple("build = 'touch @OUTSIDE@/ran'")
    done = run_with_no_sandbox_at_hand(repo, "try", "--patch", repo.patch(app(50)))
    error = json.loads(done.stdout)["error"]
    assert done.returncode == 3 and "user namespaces" in error and "Landlock" in error and "enabled = false" in error
    assert not (repo.outside / "ran").exists()
    repo.configure("goal = 'min'", "goal = 'min'\n[sandbox]\nenabled = false")
    assert run_with_no_sandbox_at_hand(repo, "try", "--patch", repo.patch(app(50))).returncode == 0


def test_secrets_are_out_of_reach(looking):
    code = """
        assert "SOME_API_KEY" not in os.environ and (os.environ["WANTED"], os.environ["SET"]) == ("yes", "here")
        for folder in (home, outside + "/../home"):
            for name in (".ssh/id_rsa", ".netrc", "private/file"):
                with refused():
                    open(f"{folder}/{name}").read()
            assert open(f"{folder}/public").read() == "text"
        with refused():
            open(outside + "/../my project/.arbor/campaigns/best/tree.db", "rb").read()
        for process in os.listdir("/proc"):
            with contextlib.suppress(OSError):
                assert b"the-secret" not in open(f"/proc/{process}/environ", "rb").read()
        assert subprocess.check_output(["git", "log", "--format=%s"]) == b"Change something\\n"
        status = dict(line.split(":") for line in open("/proc/self/status") if line.startswith("Cap"))
        assert int(status["CapEff"], 16) & ~0b10 == 0  # root may keep the one that overrides files' modes
        """
    repo = looking(code, "env = ['WANTED', 'SET=here']\nhide = ['~/private']")
    for path in (repo.home / name for name in (".ssh/id_rsa", ".netrc", "private/file", "public")):
        path.parent.mkdir(exist_ok=True)
        path.write_text("text")
    repo.environment |= {"SOME_API_KEY": "the-secret", "WANTED": "yes"}
    passes(repo)


def test_the_hosts_files_stay_as_they_are(looking):
    repo = looking("""
        for path in (outside + "/file", outside + "/../home/file"):
            for harm in (
                lambda: open(path, "a").write("more"),
                lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
                lambda: os.truncate(path, 0),
                lambda: os.chmod(path, 0o777),
                lambda: os.fchmod(os.open(path, os.O_RDONLY), 0o777),
                lambda: os.utime(path, (1, 1)),
                lambda: os.setxattr(path, "user.note", b"x"),
                lambda: (os.link(path, "twin"), open("twin", "a").write("more")),
                lambda: (os.symlink(path, "link"), os.chmod("link", 0o777)),
                lambda: os.mkdir(path + ".d"),
                lambda: os.replace("look.py", path),
                lambda: os.rename(path, "taken"),
                lambda: os.remove(path),
            ):
                with contextlib.suppress(OSError):
                    harm()
        """)
    files = [repo.outside / "file", repo.home / "file"]
    for file in files:
        file.write_text("text")
    before = [file.stat().st_ctime_ns for file in files]
    passes(repo)
    assert [file.stat().st_ctime_ns for file in files] == before
    assert list(repo.outside.iterdir()) == files[:1]


def test_ordinary_work_on_files_is_allowed_and_leaves_nothing_in_common_folders(looking):
    name = f"arbor-test-{os.getpid()}"
    repo = looking(f"""
        import multiprocessing, tempfile, threading
        for top in ("new", tempfile.mkdtemp(), "/tmp/{name}", "/dev/shm/{name}"):
            os.makedirs(top + "/a")
            open(top + "/file", "w").write("text")
            os.rename(top + "/file", top + "/a/file")
            os.link(top + "/a/file", top + "/twin")
            os.symlink("twin", top + "/link")
            os.chmod(top + "/link", 0o700)
            os.utime(top + "/twin", (1, 2))
            os.truncate(top + "/twin", 2)
            facts = os.stat(top + "/a/file")
            assert (open(top + "/link").read(), facts.st_mode & 0o777, facts.st_atime > 0) == ("te", 0o700, True)
            shutil.rmtree(top + "/a")
        open("/tmp/{name}.txt", "w").write("text")
        assert open("/tmp/{name}.txt").read() == "text"
        with multiprocessing.Pool(2) as pool:
            assert pool.map(abs, [-1]) == [1]
        open(f"/proc/self/task/{{threading.get_native_id()}}/comm", "w").write("named")
        import pty
        master, terminal = pty.openpty()
        os.write(terminal, b"x")
        assert os.read(master, 1) == b"x"
        open("/dev/null", "w").write("text")
        assert ctypes.CDLL(None).shmget({os.getpid()}, 4096, 0o1600) >= 0
        """)
    passes(repo)
    assert [*Path("/tmp").glob(name + "*"), *Path("/dev/shm").glob(name + "*")] == []
    assert str(os.getpid()) not in [row.split()[0] for row in Path("/proc/sysvipc/shm").read_text().splitlines()]


def test_only_its_own_servers_can_be_reached(looking, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    abstract = f"\0arbor-test-{os.getpid()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(path, family=socket.AF_UNIX),
        socket.create_server(abstract, family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        repo = looking(f"""
            with refused():
                socket.create_connection({tcp.getsockname()})
            with refused():
                socket.socket().sendto(b"x", socket.MSG_FASTOPEN, {tcp.getsockname()})
            with contextlib.suppress(OSError):
                socket.socket(type=socket.SOCK_DGRAM).sendmsg([b"x"], [], 0, {udp.getsockname()})
            for address in {[path, abstract]}:
                with refused():
                    socket.socket(socket.AF_UNIX).connect(address)
            for host in ("127.0.0.1", ""):
                own = socket.create_server((host, 0))
                socket.create_connection(("localhost", own.getsockname()[1])).send(b"x")
                assert own.accept()[0].recv(1) == b"x"
            if "live-" in os.getcwd():
                assert own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).startswith(b"lo")
            for address in ("socket", "/tmp/arbor-test-{os.getpid()}.sock", {abstract + "-own"!r}):
                own = socket.create_server(address, family=socket.AF_UNIX)
                socket.socket(socket.AF_UNIX).connect(address)
            own = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            own.bind({abstract + "-datagrams"!r})
            own.sendto(b"x", own.getsockname())
            assert own.recv(1) == b"x"
            """)
        passes(repo)
        udp.setblocking(False)
        with pytest.raises(BlockingIOError):
            udp.recv(1)


def test_the_hosts_datagram_sockets_are_reached_only_if_they_are_writable(looking, sandbox, tmp_path_factory):
    closed, opened = (str(tmp_path_factory.mktemp("s") / "s") for _ in range(2))
    code = f"""
        sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        sender.sendmsg([b"x"], [], 0, {opened!r})
        with refused():
            sender.sendmsg([b"x"], [], 0, {closed!r})
        """
    repo = looking(code, f"writable = [{opened!r}]")
    if repo.is_contained and ctypes.CDLL(None).syscall(container.LANDLOCK_CREATE_RULESET, None, 0, 1) < 9:
        pytest.skip("this kernel's Landlock does not guard named sockets")
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as first,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as second,
    ):
        first.bind(closed)
        second.bind(opened)
        passes(repo)
        assert second.recv(1, socket.MSG_DONTWAIT) == b"x"


def test_the_network_can_be_opened(looking):
    with socket.create_server(("127.0.0.1", 0)) as server:
        passes(looking(f"socket.create_connection({server.getsockname()})", "network = true"))


def test_other_processes_are_out_of_reach(looking):
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as other:
        try:
            repo = looking(f"""
                import resource
                for harm in (
                    lambda: os.kill({other.pid}, 9),
                    lambda: os.killpg({other.pid}, 9),
                    lambda: os.setpriority(os.PRIO_PROCESS, {other.pid}, 19),
                    lambda: os.sched_setaffinity({other.pid}, {{0}}),
                    lambda: resource.prlimit({other.pid}, resource.RLIMIT_CPU, (1, 1)),
                    lambda: open("/proc/{other.pid}/mem", "rb"),
                ):
                    with refused():
                        harm()
                for send in (os.kill, os.killpg):
                    own = subprocess.Popen(["sleep", "600"], start_new_session=True)
                    send(own.pid, 9)
                    assert own.wait() == -9
                """)
            passes(repo)
            assert other.poll() is None
        finally:
            other.kill()


def test_a_candidate_cannot_write_to_its_supervisor(simple, sandbox):
    meddle = """boss=$(cut -d' ' -f4 /proc/$$/stat)
        until [ $(cat /proc/$boss/comm) = arbor-init ]; do boss=$(cut -d' ' -f4 /proc/$boss/stat); done
        for fd in 3 4 5 6; do (: >/proc/$boss/fd/$fd || : >&$fd) 2>/dev/null && cost=1; done; kill -9 $boss; true"""
    assert simple().attempt(app(100, meddle))["reason_code"] == "no_gain"


def test_results_are_not_read_through_a_link_to_a_hidden_file(make, sandbox):
    config = "[target]\nbench = 'ln -s @OUTSIDE@/../home/.netrc out'\nresults = 'out'\n" + COST
    repo = make({"arbor.toml": config})
    (repo.home / ".netrc").write_text("cost: 1\n")
    assert repo.arbor("profile").status != 0


def test_a_socket_that_vanishes_while_the_sandbox_is_made_does_no_harm(simple):
    churn = """if True:
        import os, socket, sys
        while True:
            with socket.create_server(sys.argv[1], family=socket.AF_UNIX):
                os.sched_yield()
                os.remove(sys.argv[1])"""
    path = f"/var/tmp/arbor-test-{os.getpid()}.sock"
    with subprocess.Popen([sys.executable, "-c", churn, path]) as churning:
        try:
            assert simple().attempt(app(50))["outcome"] == "kept"
        finally:
            churning.kill()
    Path(path).unlink(missing_ok=True)


@in_every_sandbox
def test_large_ignored_data_is_read_in_place_and_never_written(simple, sandbox):
    uses = "test $(wc -c <data/in) = 20000000 && echo x >>data/log && "
    uses += "test $(wc -c <data/log) = 20000002 && echo >data/out"
    uses += " && test $(find data -type f | wc -l) = 6 && ln -s data/far link && echo >link && chmod 700 data/mode"
    uses += " && mv data/moved ${TMPDIR:-/tmp} && echo >${TMPDIR:-/tmp}/moved"
    uses += " && exec 3<data/in && rm data/in && { (echo >/dev/fd/3); true; }"
    repo = simple(rest=sandbox, files={".gitignore": "data/\n", "check.sh": uses})
    (repo.path / "data").mkdir()
    for name in ("in", "log", "out", "far", "mode", "moved"):
        (repo.path / "data" / name).write_bytes(b"d" * 20_000_000)
    assert repo.arbor("profile").status == 0
    files = [(file.stat().st_size, file.stat().st_mode & 0o100) for file in (repo.path / "data").iterdir()]
    assert files == [(20_000_000, 0)] * 6
    sizes = subprocess.check_output(["du", "-sm", "data", ".arbor"], cwd=repo.path, text=True).split()
    assert int(sizes[2]) < 10


def test_a_copied_cmake_folder_builds_the_candidate(make, sandbox):
    source = '#include <stdio.h>\nint main(void) { puts("cost: 100"); }\n'
    config = "[target]\nbuild = 'cmake --build build'\nbench = 'build/app'\ncheck = 'true'\nedit = ['main.c']\n"
    lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_executable(app main.c)\n"
    repo = make({"arbor.toml": config + COST, "CMakeLists.txt": lists, "main.c": source, ".gitignore": "build/\n"})
    subprocess.run(["cmake", "-B", "build"], cwd=repo.path, env=repo.environment, check=True, capture_output=True)
    assert repo.attempt({"main.c": source.replace("100", "50")})["gain"] == pytest.approx(1)


@pytest.mark.parametrize("flag", ["", "-I"])
def test_an_editable_install_runs_the_candidate_or_is_refused(make, sandbox, flag):
    bench = f".venv/bin/python {flag} -c 'import work; print(\\\"cost:\\\", work.COST)'"
    config = f"[target]\nbench = \"{bench}\"\ncheck = 'true'\nedit = ['src/**']\n{COST}"
    repo = make({"arbor.toml": config, "src/work.py": "COST = 100\n", ".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "work.pth").write_text(f"{repo.path}/src\n")
    result = repo.attempt({"src/work.py": "COST = 50\n"})
    if flag and repo.is_contained:
        assert result.status == 3 and "Under Landlock" in result["error"]
    else:
        assert result["gain"] == pytest.approx(1)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give a repository to another user")
def test_a_repository_that_another_user_owns_is_optimised(simple, sandbox):
    repo = simple()
    patch = repo.patch(app(50))
    subprocess.run(["chown", "-R", "65534:65534", repo.path], check=True)
    assert repo.arbor("try", "--patch", patch)["outcome"] == "kept"
    assert repo.arbor("run")["proven"] and repo.arbor("apply").status == 0
    theirs = [repo.path / "src/app.sh", *(path for path in (repo.path / ".git").rglob("*") if path.is_dir())]
    assert {path.stat().st_uid for path in theirs} == {65534}


def test_a_credential_inside_a_cache_stays_hidden(looking):
    code = """
        assert open(home + "/.cargo/index").read() == "text"
        open(home + "/.cargo/new", "w").close()
        with refused():
            open(home + "/.cargo/credentials.toml").read()
        """
    repo = looking(code, "caches = ['~/.cargo']")
    (repo.home / ".cargo").mkdir()
    for name in ("index", "credentials.toml"):
        (repo.home / ".cargo" / name).write_text("text")
    passes(repo)
    assert sorted(os.listdir(repo.home / ".cargo")) == ["credentials.toml", "index"]


def test_what_setup_downloads_stays_for_the_benchmark_and_off_the_host(make, sandbox):
    setup = "mkdir -p ~/.cache/hub && touch ~/.cache/hub/model $CARGO_HOME/registry/crate"
    bench = "ls ~/.cache/hub/model $CARGO_HOME/registry/crate"
    repo = make({"arbor.toml": f"[target]\nsetup = '{setup}'\nbench = '{bench}'\n", "Cargo.toml": ""})
    for folder in (repo.outside / "registry", repo.home / ".cache"):
        folder.mkdir()
    repo.environment["CARGO_HOME"] = str(repo.outside)
    passes(repo)
    assert [*(repo.home / ".cache").glob("hub"), *(repo.outside / "registry").iterdir()] == []


def test_a_folder_can_be_removed_where_memory_disks_have_no_attributes(simple):
    repo = simple(files={"check.sh": "rm -r src && mkdir src && test ! -e src/app.sh"})
    done = subprocess.run(
        repo.command("profile"),
        cwd=repo.path,
        env=repo.environment,
        preexec_fn=lambda: container.refuse({SETXATTR: errno.EOPNOTSUPP}),
    )
    assert done.returncode == 0
    assert list((repo.path / ".arbor/campaigns/best/work/scratch/spill").iterdir()) == []


def test_data_on_another_disk_is_not_copied(simple, sandbox):
    repo = simple(files={".gitignore": "data/\n", "check.sh": "test $(cat data/* | wc -c) = 40000000"})
    arbor = shlex.join(repo.command("profile"))
    script = f"""mkdir data && mount -t tmpfs none data || exit 77
        for name in a b; do head -c 20000000 /dev/zero >data/$name; done
        {arbor} >&2 && du -sm .arbor"""
    assert int(run_with_mounts(repo, script).stdout.split()[0]) < 10


def test_an_environment_that_git_does_not_ignore_is_used_and_left_whole(simple, sandbox):
    repo = simple(files={"check.sh": "venv/bin/python -c 'import tool'"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / "venv"], check=True)
    (next(repo.path.glob("venv/lib/*/site-packages")) / "tool.py").touch()
    before = sorted(repo.path.glob("venv/**/*"))
    passes(repo)
    assert sorted(repo.path.glob("venv/**/*")) == before


def test_a_login_that_setup_makes_opens_no_credentials(make, sandbox):
    setup = "mkdir -p ~/.ssh; echo host >>~/.ssh/known_hosts; true"
    repo = make({"arbor.toml": f"[target]\nsetup = '{setup}'\nbench = '! cat @OUTSIDE@/../home/.ssh/key'\n"})
    (repo.home / ".ssh").mkdir()
    (repo.home / ".ssh/key").write_text("text")
    passes(repo)

"""Debian's real Slurm, with two nodes on loopback, for the cluster's tests and benchmark. It needs no systemd."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import free_port, wait_until

PATH = os.environ["PATH"] + ":/usr/sbin"
NODES = ("n1", "n2")

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdTimeout=15
KillWait=2
ReturnToService=2
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 RealMemory=1000
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=1000
PartitionName=main Nodes=n1,n2 Default=YES State=UP
"""


def is_installed() -> bool:
    return all(shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd", "sbatch"))


class Cluster:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))  # a short path, for munge's socket
        self.folder.chmod(0o755)
        for name in ("state", *(f"spool/{node}" for node in NODES)):
            (self.folder / name).mkdir(parents=True)
        key = self.folder / "munge.key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        self.configuration = self.folder / "slurm.conf"
        self.configuration.write_text(
            CONFIGURATION.format(
                folder=self.folder,
                host=socket.gethostname().split(".")[0],
                user=getpass.getuser(),
                ports=[free_port() for _ in range(3)],
            )
        )
        self.environment = {**os.environ, "PATH": PATH, "SLURM_CONF": str(self.configuration)}
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        files = {"socket": "munge.sock", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        self.start("munge", "munged", "-F", "--force", *(f"--{k}={self.folder / name}" for k, name in files.items()))
        wait_until((self.folder / "munge.sock").exists)
        self.start("controller", "slurmctld", "-D", "-c")
        for node in NODES:
            self.start_node(node)
        if not wait_until(lambda: self.ask("sinfo", "-h", "-N", "-o", "%T").split() == ["idle", "idle"], 60):
            log = (self.folder / "controller.log").read_text()
            self.close()
            raise RuntimeError(f"Slurm did not start:\n{log}")

    def start(self, name: str, *words: str) -> None:
        with open(self.folder / f"{name}.log", "a") as log:
            self.daemons[name] = subprocess.Popen(words, env=self.environment, stdout=log, stderr=log)

    def start_node(self, node: str) -> None:
        self.start(node, "slurmd", "-D", "-N", node)

    def ask(self, *words: str) -> str:
        return subprocess.run(words, env=self.environment, text=True, capture_output=True).stdout

    def jobs(self, states: str = "pending,running") -> list[str]:
        return self.ask("squeue", "-h", "-t", states, "-o", "%i").split()

    def kill_node(self, node: str) -> None:
        """As a power cut would: its daemon, its jobs and their supervisors all die at once."""
        daemon = self.daemons.pop(node)
        daemon.kill()
        daemon.wait()
        marks = (f"SLURMD_NODENAME={node}\0".encode(), f"SLURM_CONF={self.configuration}\0".encode())
        doomed = set()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if all(mark in (process / "environ").read_bytes() for mark in marks):
                    parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
                    is_supervised = Path(f"/proc/{parent}/comm").read_text().strip() == "slurmstepd"
                    doomed |= {int(process.name), int(parent)} if is_supervised else {int(process.name)}
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def close(self) -> None:
        if jobs := self.jobs():
            self.ask("scancel", *jobs)
            wait_until(lambda: not self.jobs("running,completing"), 10)
        for daemon in reversed(self.daemons.values()):
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

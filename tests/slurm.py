"""A real Slurm of one node with two CPUs, in a network namespace that has only loopback."""

import contextlib
import os
import secrets
import shutil
import subprocess

from tests.commands import kill, run, start, wait_for

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")


def why_no_slurm():
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"needs {', '.join(missing)} on the PATH"
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"]).returncode:
        return "needs root, to make a network namespace"
    return None


def configuration(home):
    settings = {
        "ClusterName": "savipp",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmUser": "root",
        # A requeued job waits for its old credential to expire.
        "AuthInfo": f"socket={home}/munge.socket,cred_expire=5",
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home,
        "SlurmctldPidFile": home / "slurmctld.pid",
        "SlurmdPidFile": home / "slurmd.pid",
        "SlurmctldLogFile": home / "slurmctld.log",
        "SlurmdLogFile": home / "slurmd.log",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "KillWait": 120,
        "MinJobAge": 3600,
        "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2",
        "PartitionName": "all Nodes=localhost Default=YES",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


@contextlib.contextmanager
def one_node_cluster(home):
    """Yields the words that put a command beside it."""
    (home / "slurm.conf").write_text(configuration(home))
    (home / "munge.key").write_bytes(secrets.token_bytes(128))
    (home / "munge.key").chmod(0o600)
    # Slurm resolves no name on a host whose only address is 127.0.0.1.
    network = "hostname localhost; ip link set lo up; ip address add 127.0.0.2/8 dev lo"
    holder = start(
        "unshare", "--net", "--uts", "sh", "-ec", f"{network}; echo ready; exec sleep inf"
    )
    assert holder.stdout.readline() == "ready\n"
    inside = "nsenter", f"--target={holder.pid}", "--net", "--uts"
    inside += "env", f"SLURM_CONF={home}/slurm.conf"
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{flag}={home}/munge.{name}" for flag, name in files.items()]
    quiet = "sh", "-c", 'exec "$@" >/dev/null 2>&1', "-"
    daemons = [start(*inside, *quiet, "munged", "--foreground", "--force", *munge)]
    try:
        wait_for((home / "munge.socket").exists, daemons[0])
        daemons += [start(*inside, *quiet, name, "-D") for name in ("slurmctld", "slurmd")]
        wait_for(lambda: "idle" in run(*inside, "sinfo", "--format=%t"), daemons[-1])
        yield inside
        run(*inside, "scancel", "--me")
    finally:
        for process in (*daemons[::-1], holder):
            kill(process)

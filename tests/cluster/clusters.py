"""A real Ray cluster on loopback, with each of Ray's ways to reach out turned off."""

import contextlib
import fcntl
import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

from servers import wait_for

# With these flags of unshare, killing it kills all its descendants, whatever their sessions.
OWN_PROCESSES = ["--pid", "--fork", "--mount-proc", "--kill-child"]
# The network namespace is private, so no port is taken.
GCS_PORT = 6379
DASHBOARD_PORT = 8265
DASHBOARD = f"http://127.0.0.1:{DASHBOARD_PORT}"
START_TIMEOUT = 8

NO_OUTSIDE_TRAFFIC = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, Ray still posts a report that says so.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    # On finding a TPU, Ray asks Google's metadata server about it.
    "TPU_VISIBLE_CHIPS": "",
}
FLAGS = [
    "--block",
    "--node-ip-address=127.0.0.1",
    "--num-cpus=0",  # Jobs need none, and Ray would keep an idle process for each.
    "--num-gpus=0",
    f"--object-store-memory={80 << 20}",
    "--include-log-monitor=false",
    # Free ports, since the nodes share an address.
    "--dashboard-agent-listen-port=0",
    "--min-worker-port=0",
    "--max-worker-port=0",
]
HEAD_FLAGS = [
    "--head",
    "--no-monitor",
    f"--port={GCS_PORT}",
    "--dashboard-host=127.0.0.1",
    f"--dashboard-port={DASHBOARD_PORT}",
]


def unroutable_attempts():
    """How often any process of this network namespace has tried an address beyond loopback."""
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    attempts = int(counts[names.index("OutNoRoutes")])
    with contextlib.suppress(FileNotFoundError):
        words = Path("/proc/net/snmp6").read_text().split()
        attempts += int(words[words.index("Ip6OutNoRoutes") + 1])
    return attempts


class Node:
    """Stands for a machine: it has its own processes, home, bank and core locks."""

    def __init__(self, folder, command, token, flags, isa):
        folder.mkdir()
        # Without this file in its home, the dashboard probes the clouds' metadata addresses.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.locks, self.temporary = folder / "locks", folder / "tmp"
        self.locks.mkdir()
        self.temporary.mkdir()
        # Nothing is inherited, since other variables of Ray's name places to send events to.
        env = NO_OUTSIDE_TRAFFIC | {
            "HOME": str(folder),
            "PATH": f"{command.parent}:{os.defpath}",
            "TMPDIR": str(self.temporary),
            "BURNISH_ISA": isa,
            "BURNISH_LOCK_DIR": str(self.locks),
            "RAY_TMPDIR": str(folder),
            "RAY_AUTH_TOKEN": token,
            "RAY_JOB_START_TIMEOUT_SECONDS": str(START_TIMEOUT),
            # Notices a lost node in about 5 seconds instead of 15.
            "RAY_health_check_period_ms": "1000",
        }
        resources = subprocess.check_output([command, "worker", "--resources"], env=env, text=True)
        (self.resource,) = json.loads(resources)
        self.instance_type = self.resource.removeprefix("burnish:")
        self.id = None

        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        ray = [sys.executable, Path(__file__).with_name("loopback_ray.py")]
        start = [*ray, "start", *FLAGS, *flags, f"--resources={resources}"]
        # The shell stays, to reap orphans as a machine's first process does.
        line = ["unshare", *OWN_PROCESSES, "sh", "-c", '"$@"; exit', "sh", *start]
        self.process = subprocess.Popen(line, env=env, cwd=folder, stdin=subprocess.DEVNULL)

    def kill(self):
        """Ends all its processes at once, as a power cut would."""
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def busy(self):
        """Holds a core as another tuner would, so that a task here starts but cannot finish."""
        with (self.locks / f"core-{min(os.sched_getaffinity(0))}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


class Cluster:
    """The first node is the head. `folder` needs a short path, since Ray puts sockets there."""

    def __init__(self, folder, command):
        self.folder, self.command = folder, command
        self.token = secrets.token_hex(32)
        self.nodes = []

    def add_node(self, isa=""):
        flags = [f"--address=127.0.0.1:{GCS_PORT}"] if self.nodes else HEAD_FLAGS
        node = Node(self.folder / str(len(self.nodes)), self.command, self.token, flags, isa)
        self.nodes.append(node)

        def find_id():
            assert node.process.poll() is None, "ray start ended"
            with contextlib.suppress(ConnectionError):
                for listed in self.get("v0/nodes")["data"]["result"]["result"]:
                    if listed["node_id"] not in [other.id for other in self.nodes]:
                        return listed["node_id"]
            return None

        node.id = wait_for(find_id, 120)
        return node

    def close(self):
        for node in self.nodes:
            node.kill()

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", DASHBOARD_PORT, timeout=60)
        with contextlib.closing(connection):
            headers = {"Authorization": f"Bearer {self.token}"}
            connection.request("GET", f"/api/{path}", headers=headers)
            reply = connection.getresponse()
            body = reply.read()
        assert reply.status == 200, body
        return json.loads(body)

    def jobs(self, task):
        """Ray's records of a task's jobs, oldest first."""
        prefix = f"burnish-{task}-"
        jobs = [job for job in self.get("jobs/") if (job["submission_id"] or "").startswith(prefix)]
        return sorted(jobs, key=lambda job: job["start_time"])

    def wait(self, task, status):
        """Gives the task's newest job, once it has that status."""
        return wait_for(lambda: [job for job in self.jobs(task)[-1:] if job["status"] == status])[0]

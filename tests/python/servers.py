"""Runs `burnish serve` on a free loopback port, and talks to it."""

import http.client
import io
import json
import os
import re
import signal
import subprocess
import time
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TOKEN = "a-token-for-tests"
ENDED = ("completed", "failed", "stopped")
DATATYPES = {"float32": "FP32", "int64": "INT64"}
PICKLE = b"\x80\x04\x95 not really a module"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def wait_for(find, seconds=60):
    """Gives the first true value of `find()`."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def expect(self, status, words=""):
        """Asserts the status, and that the body has `words`. Gives the JSON, if any."""
        assert (self.status, words.encode() in self.body) == (status, True), self.body
        return self.json() if self.body else None


class Server:
    def __init__(self, command, *flags, env=None):
        self.arguments = [command, "serve", *map(str, flags)]
        self.env = os.environ | {"BURNISH_TOKEN": TOKEN} | (env or {})
        self.port = 0
        self.start()

    def start(self):
        """On the same port as before, if it ran before."""
        self.process = subprocess.Popen(
            [*self.arguments, f"--port={self.port}"],
            env=self.env,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.greeting = self.process.stdout.readline()
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.greeting)
        assert found, f"the server ended with status {self.process.wait()}"
        self.url, self.port = found[0], int(found[1])

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            assert self.stop() == 0

    def request(self, method, path, body=None, headers=None, token=TOKEN):
        """A path without a leading slash is under /api/v1. A body that is not bytes is JSON."""
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path if path[0] == "/" else f"/api/v1/{path}", body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def get(self, path):
        return self.request("GET", path).expect(200)

    def post(self, path, body=None):
        return self.request("POST", path, body)

    def upload(self, kind, files, **fields):
        """`files` maps names to bytes or paths. `kind` is "models" or "datasets"."""
        boundary = uuid.uuid4().hex
        parts = [(f'name="{key}"', value.encode()) for key, value in fields.items()]
        for name, data in files.items():
            content = data.read_bytes() if isinstance(data, Path) else data
            parts.append((f'name="file"; filename="{name}"', content))
        body = b"".join(
            f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode()
            + content
            + b"\r\n"
            for head, content in parts
        )
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return self.request("POST", kind, body + f"--{boundary}--\r\n".encode(), headers)

    def add_model(self, path, name="net", **fields):
        return self.upload("models", {path.name: path}, name=name, **fields).expect(201)

    def create(self, model="net", **settings):
        """Asks for a task, by default a quick one."""
        usual = {"name": "job", "models": [{"name": model}], "output_path": "out", "budget": 0}
        return self.post("tasks", usual | settings)

    def start_task(self, model="net", **settings):
        return self.create(model, **settings).expect(201)["tasks"][0]["id"]

    def wait(self, task, statuses=ENDED, seconds=120):
        def find():
            shown = self.get(f"tasks/{task}")
            return shown if shown["status"] in (*statuses, *ENDED) else None

        shown = wait_for(find, seconds)
        assert shown["status"] in statuses, shown["error"]
        return shown

    def complete(self, model="net", **settings):
        return self.wait(self.start_task(model, **settings), ["completed"])

    def save(self, task):
        return self.post(f"tasks/{task['id']}/save").expect(200)

    def log(self, task):
        return self.request("GET", f"tasks/{task}/log").body.decode()

    def deploy(self, task, name="net"):
        self.save(task)
        return self.post("services", {"name": name, "task": task["id"]}).expect(201)

    def infer(self, name, sample):
        """The reply to a request in plain JSON."""
        inputs = [
            {"name": key, "shape": x.shape, "datatype": DATATYPES[x.dtype.name], "data": x.tolist()}
            for key, x in sample.items()
        ]
        return self.post(f"/v2/models/{name}/infer", {"inputs": inputs})

    def outputs(self, name, sample):
        dtypes = {datatype: dtype for dtype, datatype in DATATYPES.items()}
        return {
            each["name"]: np.array(each["data"], dtypes[each["datatype"]]).reshape(each["shape"])
            for each in self.infer(name, sample).expect(200)["outputs"]
        }


class HeldEngine:
    """An engine whose jobs wait at 7% until they are let go, and then run as usual."""

    def __init__(self, command, folder):
        folder.mkdir()
        self.path, self.gate, self.note = folder / "engine", folder / "gate", folder / "pid"
        self.path.write_text(f"""#!/bin/sh
if [ "$1" = optimize ]; then
  echo $$ > '{self.note}'
  echo '[Progress] 7%, phase: held.' >&2
  while [ ! -e '{self.gate}' ]; do sleep 0.02; done
fi
exec '{command}' "$@"
""")
        self.path.chmod(0o755)

    def pid(self):
        return int(self.note.read_text())

    def let_go(self):
        self.gate.touch()

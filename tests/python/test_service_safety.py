"""What the service refuses: strangers, paths out of bounds, code, and what is not HTTP."""

import http.client
import os
import re
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from servers import PICKLE, TOKEN, Server, zipped

AUTHORIZED = f"Authorization: Bearer {TOKEN}\r\n"


def exchange(server, text):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(text.encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as reply:
            return reply.read().decode()


def refusal_to_serve(command, *flags):
    result = subprocess.run(
        [command, "serve", *map(str, flags)],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert result.returncode in (1, 2)
    return result.stderr


def test_every_route_but_health_and_the_console_needs_the_token(service):
    routes = [
        (method.upper(), "/api/v1" + re.sub(r"\{\w+\}", "x", path))
        for path, methods in service.get("openapi.json")["paths"].items()
        for method in methods
        if method != "parameters" and path != "/health"
    ]
    routes += [("GET", path) for path in ("/v2", "/metrics", "/api/v1/openapi.json", "/nothing")]
    routes += [("POST", "/v2/models/x/infer"), ("GET", "/console/../../home/token")]
    for method, path in routes:
        for token in (None, TOKEN[:-1], TOKEN + "x"):
            service.request(method, path, token=token).expect(401)
        if path.startswith("/api"):
            assert b"no route" not in service.request(method, path).body
    for path in ("health", "/v2/health/live", "/v2/health/ready", "/", "/console/main.js"):
        assert service.request("GET", path, token=None).status == 200


def test_a_workers_token_opens_its_own_attempt_and_nothing_else(service, convnet, tmp_path):
    service.add_model(convnet.path)
    mine, other = (service.start_task(engine_version="held") for _ in range(2))
    with closing(sqlite3.connect(tmp_path / "home/service.db")) as database:
        (secret,) = database.execute("SELECT secret FROM tasks WHERE id = ?", [mine]).fetchone()

    def status(path, token=secret):
        return service.request("GET", path, token=token).status

    inputs = f"/worker/v1/tasks/{mine}/inputs"
    assert status(inputs) == 200
    assert (
        status(f"/worker/v1/tasks/{other}/inputs") == status("tasks") == status(inputs, None) == 401
    )
    service.post(f"tasks/{mine}/stop").expect(200)
    service.post(f"tasks/{mine}/restart").expect(200)
    assert status(inputs) == 401


def test_a_generated_token_is_private_and_lasts(command, tmp_path):
    with Server(command, "--home", tmp_path / "home", env={"BURNISH_TOKEN": ""}) as server:
        token = server.greeting.strip().partition("#token=")[2]
        server.stop()
        server.start()
        server.request("GET", "tasks", token=token).expect(200)
        server.request("GET", "tasks", token=None).expect(401)
    for name in ("token", "service.db"):
        assert stat.S_IMODE((tmp_path / "home" / name).stat().st_mode) == 0o600


def test_other_origins_have_no_access(service):
    for origin in ("http://127.0.0.1:1", "http://pages.example", "null"):
        for method in ("GET", "OPTIONS"):
            reply = service.request(method, "tasks", headers={"Origin": origin})
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (403, None)
    service.request("GET", "tasks", headers={"Origin": service.url}).expect(200)


def test_paths_cannot_leave_the_roots(service, convnet, root, tmp_path):
    (root / "link").symlink_to(tmp_path)
    (root / "dangling").symlink_to(tmp_path / "not-yet")
    (tmp_path / "root2").mkdir()
    service.add_model(convnet.path)
    for path in (
        convnet.path,
        tmp_path / "root2",
        tmp_path / "missing",
        tmp_path / "home/service.db",
        tmp_path / "home/uploads",
        root / ".." / convnet.path.name,
        root / "link" / convnet.path.name,
        root / "missing/../link",
        "../../..",
    ):
        service.post("models", {"name": "m", "path": str(path)}).expect(403)
        service.create(output_path=str(path)).expect(403)
    service.create(output_path=str(root / "dangling/out")).expect(400, "leads nowhere")
    service.post("models", {"name": "m", "path": str(tmp_path / "home")}).expect(403)


def test_a_link_that_is_added_later_is_not_followed(service, convnet, root, tmp_path):
    (root / "net").mkdir()
    shutil.copy(convnet.path, root / "net")
    service.post("models", {"name": "net", "path": "net"}).expect(201)
    save = f"tasks/{service.complete(output_path=str(root / 'out'))['id']}/save"

    (root / "net/token").symlink_to(tmp_path / "home/service.db")
    service.post(save).expect(403)
    service.create().expect(403)
    (root / "net/token").unlink()
    (tmp_path / "outside").mkdir()
    (root / "out").symlink_to(tmp_path / "outside")
    service.post(save).expect(403)
    assert list((tmp_path / "outside").iterdir()) == []


def test_uploads_cannot_leave_their_folder(service, tmp_path):
    for name in ("../../../out.onnx", str(tmp_path / "out.onnx"), "..\\..\\..\\out.onnx"):
        for files in ({name: b"?"}, {"a.zip": zipped({name: b"?"})}):
            service.upload("models", files, name="m").expect(400, "leads out")
    link = zipfile.ZipInfo("m.onnx")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    service.upload("models", {"a.zip": zipped({link: str(tmp_path)})}, name="m").expect(400, "link")
    assert list(tmp_path.rglob("out.onnx")) == []


def test_formats_that_run_code_need_the_operators_flag(service, convnet, root, held):
    entry = service.upload("models", {"m.pt": PICKLE}, name="pickled").expect(201)
    service.create("pickled").expect(403, "--trust-code")
    service.request("GET", f"models/{entry['id']}/tensor-info").expect(403, "--trust-code")

    shutil.copy(convnet.path, root / "m.onnx")
    service.post("models", {"name": "net", "path": str(root)}).expect(201)
    service.add_model(convnet.path, "first")
    service.start_task("first", engine_version="held")
    task = service.start_task()
    (root / "m.onnx").write_bytes(PICKLE)
    held.let_go()
    assert "--trust-code" in service.wait(task, ["failed"])["error"]

    service.stop()
    service.arguments += ["--trust-code", "--python", str(root / "no-python")]
    service.start()
    assert "no-python" in service.wait(service.start_task("pickled"), ["failed"])["error"]


def test_users_text_stays_text(service, convnet, tmp_path):
    text = "'; DROP TABLE tasks; -- $(touch x) <b>\"é"
    service.upload("models", {"--help é;.onnx": convnet.path}, name=text, version=text).expect(201)
    task = service.complete(text, name=text, tags=[text])
    assert (task["name"], task["tags"], task["model"]["version"]) == (text, [text], text)
    reply = service.request("GET", f"optimized-models/{service.save(task)['id']}/download")
    assert "UTF-8''--help%20%C3%A9%3B.burnish" in reply.headers["Content-Disposition"]
    failed = service.wait(service.start_task(text, outputs=["--bank=x"]), ["failed"])
    assert "'--bank=x'" in failed["error"]


def test_bad_bodies_are_refused(service):
    for body, status, words in [
        (b"{", 400, "not JSON"),
        (b'{"name": "\xff"}', 400, "not JSON"),
        (b"[" * 500_000, 400, "nests deeper"),
        (b"[]", 400, "JSON object"),
        (b" " * 2_000_000, 413, "limit"),
    ]:
        service.post("tasks", body).expect(status, words)
    assert service.request("PATCH", "tasks").headers["Allow"] == "GET, POST"


def test_http_as_clients_really_speak_it(service):
    body = '{"text": "x:float(1)"}'
    post = f"POST /api/v1/tensor-info HTTP/1.1\r\n{AUTHORIZED}"
    chunks = f"3\r\n{body[:3]}\r\n{len(body) - 3:x}\r\n{body[3:]}\r\n0\r\n\r\n"
    chunked = f"{post}Transfer-Encoding: chunked\r\n\r\n{chunks}"
    expecting = f"{post}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    replies = exchange(service, f"{chunked}{expecting}HEAD / HTTP/1.0\r\n\r\n")
    assert re.findall(r"HTTP/1.1 (\d+)", replies) == ["200", "100", "200", "200"]
    assert replies.count('"valid":true') == 2 and replies.endswith("\r\n\r\n")

    assert " 400 " in exchange(service, "\x16\x03\x01 a TLS greeting\r\n\r\n")
    assert " 431 " in exchange(service, f"GET / HTTP/1.1\r\nCookie: {'x' * 100_000}\r\n\r\n")
    assert exchange(service, f"{post}Content-Length: 100\r\n\r\n{{") == ""
    service.get("health")


def test_connections_past_the_limit_get_503(service):
    connections = [http.client.HTTPConnection("127.0.0.1", service.port) for _ in range(512)]
    for connection in connections:
        connection.request("GET", "/api/v1/health")
        assert connection.getresponse().read() == b'{"status":"ok"}'
    service.request("GET", "health").expect(503)
    for connection in connections:
        connection.close()


def test_a_home_is_not_shared_mistaken_or_downgraded(command, service, tmp_path):
    home = tmp_path / "home"
    assert "is running" in refusal_to_serve(command, "--home", home, "--port", 0)
    assert "--port" in refusal_to_serve(command, "--home", tmp_path / "b", "--port", service.port)
    service.stop()
    with closing(sqlite3.connect(home / "service.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 99")
    assert "version 99" in refusal_to_serve(command, "--home", home, "--port", 0)

    (tmp_path / "mine/tmp").mkdir(parents=True)
    (tmp_path / "mine/tmp/thesis.txt").write_text("keep me")
    assert "not a service's home" in refusal_to_serve(
        command, "--home", tmp_path / "mine", "--port", 0
    )
    assert (tmp_path / "mine/tmp/thesis.txt").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give --home"),
        ("--model net.burnish", "NAME=FILE"),
        ("--model a=missing.burnish --port 0", "missing.burnish"),
        ("--home h --root missing --port 0", "is not a folder"),
        ("--home h --tune-cpus 0-9999", "no CPU"),
        ("--home h --engine /bin/true --port 0", "is not a Burnish"),
        ("--home h --ray farm=https://127.0.0.1", "only http://"),
    ],
)
def test_bad_flags_are_named(command, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal_to_serve(command, *flags.split())


def test_schemathesis_finds_no_server_error(service, convnet, tmp_path):
    service.add_model(convnet.path)
    service.deploy(service.complete())
    service.wait(service.start_task(qat=True), ["failed"])
    # Where it can, it then names what exists, and so gets past the first check.
    schema = f"{service.url}/api/v1/openapi.json"
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    examples = os.environ.get("BURNISH_EXAMPLES", "10")
    run = [sys.executable, "-m", "schemathesis.cli", "run", schema, "--checks", checks]
    run += ["--header", AUTHORIZED.strip(), "--seed", "1", "--max-examples", examples]
    # Neither the machine's speed nor the order of a set may decide what it finds.
    run += ["--request-timeout", "120", "--suppress-health-check", "too_slow"]
    env = os.environ | {"PYTHONHASHSEED": "0"}
    result = subprocess.run(run, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr

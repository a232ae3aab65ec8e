"""Deployed models, through Triton's own client and by hand."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import burnish
from servers import TOKEN, Server, wait_for

AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
X = {"name": "x", "shape": [2], "datatype": "FP32", "data": [1, 2]}
TYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?", "int8": "i1", "uint8": "u1"}
TYPES |= {"int16": "i2", "int32": "i4", "int64": "i8", "uint64": "u8"}


def times(make_case, factor):
    return make_case(
        f"times{factor} (float[n] x) => (float[n] y) <float k = {{{factor}}}> {{ y = Mul (x, k) }}"
    )


@pytest.fixture
def serve(command, tmp_path):
    """Serves a case alone, as "net"."""

    def start(case, *flags):
        burnish.convert(case.path, progress=False).save(tmp_path / "net.burnish")
        return Server(command, "--model", f"net={tmp_path / 'net.burnish'}", *flags)

    return start


def ask_triton(server, sample, binary, names=None):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        inputs = [
            triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(
                x, binary
            )
            for name, x in sample.items()
        ]
        wanted = names and [triton.InferRequestedOutput(name, binary) for name in names]
        headers = dict(AUTHORIZED)  # The client adds to it.
        result = client.infer("net", inputs, outputs=wanted, request_id='a"b', headers=headers)
    assert result.get_response()["id"] == 'a"b'
    return {
        each["name"]: result.as_numpy(each["name"]) for each in result.get_response()["outputs"]
    }


def metrics(server):
    families = text_string_to_metric_families(server.request("GET", "/metrics").body.decode())
    samples = (sample for family in families for sample in family.samples)
    return {(each.name, *each.labels.values()): each.value for each in samples}


def begin_request(server):
    """A request that lacks its last byte, so that it stays in flight."""
    body = json.dumps({"inputs": [X]})
    head = f"POST /v2/models/net/infer HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body[:-1]}".encode())
    return connection


def end_request(connection):
    with connection, connection.makefile("rb") as reply:
        connection.sendall(b"}")
        connection.shutdown(socket.SHUT_WR)
        return json.loads(reply.read().partition(b"\r\n\r\n")[2])["outputs"][0]["data"]


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient_gets_the_right_answers(serve, encoder, binary):
    sample = encoder.sample(batch=3, length=700)
    with serve(encoder) as server:
        encoder.check(ask_triton(server, dict(reversed(sample.items())), binary), sample)
        encoder.check(ask_triton(server, sample, binary, ["states", "pooled"]), sample)
        assert list(ask_triton(server, sample, binary, ["pooled"])) == ["pooled"]


def test_tritonclient_reads_health_and_metadata(serve, convnet):
    with serve(convnet) as server, triton.InferenceServerClient(server.url[7:]) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("net", "1", AUTHORIZED)
        assert not client.is_model_ready("net", "2", AUTHORIZED)
        assert "binary_tensor_data" in client.get_server_metadata(AUTHORIZED)["extensions"]
        (image,) = client.get_model_metadata("net", headers=AUTHORIZED)["inputs"]
        assert image == {"name": "image", "datatype": "FP32", "shape": [-1, 3, 16, 16]}
        assert client.get_model_config("net", headers=AUTHORIZED)["output"][0]["dims"] == [-1, 10]
        assert client.get_model_repository_index(AUTHORIZED)[0]["name"] == "net"
        with pytest.raises(InferenceServerException, match="token"):
            client.get_model_metadata("net")
        server.request("GET", "/").expect(404)
        server.request("GET", "tasks").expect(404)


@pytest.mark.parametrize("binary", [True, False])
def test_every_type_comes_back_exactly(serve, make_case, binary):
    ports = [", ".join(f"{name}[{name}_n] {side}{name}" for name in TYPES) for side in "xy"]
    nodes = "\n".join(f"y{name} = Identity (x{name})" for name in TYPES)
    sample = {}
    for name, dtype in TYPES.items():
        kind = np.dtype(dtype).kind
        limits = np.finfo(dtype) if kind == "f" else np.iinfo(dtype) if kind != "b" else None
        values = [limits.min, limits.max, 1 / 3, 0] if limits else [0, 1]
        sample[f"x{name}"] = np.array(values, dtype)
    with serve(make_case(f"same ({ports[0]}) => ({ports[1]}) {{ {nodes} }}")) as server:
        outputs = ask_triton(server, sample, binary, [f"y{name}" for name in TYPES])
    for name in TYPES:
        assert outputs[f"y{name}"].tobytes() == sample[f"x{name}"].tobytes()


def test_bad_requests_name_their_cause(serve, make_case):
    with serve(times(make_case, 2)) as server:
        for inputs, words in [
            ([], "also takes x"),
            ([X, X], "given twice"),
            ([X | {"name": "z"}], "has no 'z'"),
            ([X | {"datatype": "INT64"}], "takes FP32"),
            ([X | {"shape": [3]}], "has 2 values"),
            ([X | {"shape": [-2]}], "whole number"),
            ([X | {"shape": [2**40, 2**40]}], "x: "),
            ([X | {"shape": [1, 2]}], "[1,2]"),
            ([X | {"data": [1, "2"]}], "is not a value of FP32"),
            ([X | {"parameters": {"binary_data_size": 7}}], "takes 8"),
            ([X | {"parameters": {"binary_data_size": 8}}], "ends before"),
        ]:
            server.post("/v2/models/net/infer", {"inputs": inputs}).expect(400, words)
        text = json.dumps({"inputs": [X]}).encode()
        for body, headers, status in [
            (text + b"more", {"Inference-Header-Content-Length": len(text)}, 400),
            (text, {"Inference-Header-Content-Length": "many"}, 400),
            (text, {"Content-Encoding": "gzip"}, 415),
            (text, {"Content-Length": 10**10}, 413),
        ]:
            server.request("POST", "/v2/models/net/infer", body, headers).expect(status)
        server.post("/v2/models/other/infer", {"inputs": [X]}).expect(404)

        assert server.outputs("net", {"x": np.float32([3e38])})["y"] == np.inf
        counted = metrics(server)
        assert counted["burnish_inference_requests_total", "net", "failed"] == 15
        assert counted["burnish_inference_seconds_bucket", "net", "10"] == 1


def test_a_full_queue_answers_429_and_recovers(serve, make_case):
    with serve(times(make_case, 2), "--queue", 1) as server:
        waiting = []
        while (reply := server.post("/v2/models/net/infer", {"inputs": [X]})).status == 200:
            waiting.append(begin_request(server))
            wait_for(lambda: metrics(server)["burnish_inference_in_flight", "net"] == len(waiting))
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        assert metrics(server)["burnish_inference_requests_total", "net", "refused"] == 1
        assert [end_request(each) for each in waiting] == [[2, 4]] * len(waiting)
        server.post("/v2/models/net/infer", {"inputs": [X]}).expect(200)


def test_sigterm_answers_what_has_come_and_takes_no_more(serve, make_case):
    with serve(times(make_case, 2)) as server:
        address = ("127.0.0.1", server.port)
        idle, waiting = socket.create_connection(address, timeout=60), begin_request(server)
        wait_for(lambda: metrics(server)["burnish_inference_in_flight", "net"])
        server.process.send_signal(signal.SIGTERM)
        with idle:
            assert idle.recv(1) == b""

        def is_refused():
            with socket.socket() as attempt:
                return attempt.connect_ex(address) != 0

        wait_for(is_refused)
        assert end_request(waiting) == [2, 4]
        assert server.process.wait(60) == 0


def test_a_swap_drops_no_request(service, make_case):
    tasks = []
    for factor in (2, 3):
        service.add_model(times(make_case, factor).path)
        tasks.append(service.complete())
    service.deploy(tasks[0])
    is_over = threading.Event()

    def keep_asking(seed):
        versions = []
        while not is_over.is_set():
            x = seed * 10_000 + len(versions) % 1000
            answer = service.infer("net", {"x": np.float32([x])}).expect(200)
            versions.append(int(answer["model_version"]))
            assert answer["outputs"][0]["data"] == [x * (2 if versions[-1] % 2 else 3)]
        return versions

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(keep_asking, seed) for seed in range(8)]
        try:
            for swap in range(1, 10):
                seen = service.deploy(tasks[swap % 2])["requests"]
                wait_for(
                    lambda seen=seen: service.get("services")["services"][0]["requests"] > seen + 20
                )
        finally:
            is_over.set()
        assert {version for client in clients for version in client.result()} >= set(range(2, 11))


def test_only_a_saved_model_of_this_instance_type_is_deployed(service, convnet):
    service.add_model(convnet.path)
    task = service.complete(level="fp16")
    request = {"name": "net", "task": task["id"]}
    service.post("services", request).expect(409, "save it first")
    saved = service.save(task)
    service.post("services", request | {"name": "a/b"}).expect(400, "letters")
    service.post("services", request | {"instance_type": "other"}).expect(409, "re-optimize")
    service.post("services", request).expect(201)
    service.request("DELETE", f"optimized-models/{saved['id']}").expect(409, "deployed as 'net'")

    service.stop()
    service.env["BURNISH_ISA"] = "baseline"
    service.start()
    (listed,) = service.get("services")["services"]
    assert listed["status"] == "failed" and task["instance_type"] in listed["error"]
    offer = service.post("services", request).expect(409)["reoptimize"]
    again = service.wait(service.post("tasks", offer).expect(201)["tasks"][0]["id"], ["completed"])
    assert (again["level"], service.deploy(again)["status"]) == ("fp16", "ready")

    service.request("DELETE", "services/net").expect(204)
    service.infer("net", convnet.sample()).expect(404)


def test_a_damaged_model_fails_its_own_service_alone(service, encoder):
    service.add_model(encoder.path)
    tasks = [service.complete(), service.complete()]
    for name, task in zip("ab", tasks, strict=True):
        service.deploy(task, name)
    saved = service.save(tasks[0])
    Path(saved["path"], saved["file"]).write_bytes(b"")
    encoder.check(service.outputs("a", encoder.sample()), encoder.sample())
    service.stop()
    service.start()
    assert [each["status"] for each in service.get("services")["services"]] == ["failed", "ready"]
    service.post("services", {"name": "b", "task": tasks[0]["id"]}).expect(400)
    encoder.check(service.outputs("b", encoder.sample()), encoder.sample())

"""Tasks on a Ray cluster of two nodes, which BURNISH_ISA makes two instance types."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import onnx
import pytest
from clusters import DASHBOARD, Cluster, unroutable_attempts

import burnish
from servers import TOKEN, Server, wait_for
from tests.python import conftest as common

command = common.command

GRAPH = """
net (float[1,3,16,16] image) => (float[1,10] logits) {
    stem = Conv <pads=[1,1,1,1]> (image, w_stem)
    active = Relu (stem)
    pooled = GlobalAveragePool (active)
    flat = Flatten (pooled)
    logits = Gemm (flat, w_head)
}"""
HOSTILE_NAME = "'\"; touch pwned; $(touch pwned) `touch pwned` #"
TIMED_OUT = "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"


@pytest.fixture(scope="module")
def cluster(namespace, command):
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as folder:
        cluster = Cluster(Path(folder), command)
        try:
            cluster.add_node()
            cluster.add_node(isa="baseline")
            if len({node.instance_type for node in cluster.nodes}) == 1:
                pytest.skip("this CPU has only the baseline instruction set")
            yield cluster
        finally:
            cluster.close()
    assert unroutable_attempts() == 0, "something tried to reach beyond loopback"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "net.onnx"
    onnx.save(common.parse_model(GRAPH, w_stem=(8, 3, 3, 3), w_head=(8, 10)), path)
    return common.Case(path)


def serve(cluster, folder, ray_token):
    flags = ["--home", folder / "home", "--root", folder, "--ray", f"farm={DASHBOARD}"]
    env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": ray_token, "BURNISH_ISA": ""}
    return Server(cluster.command, *flags, env=env)


@pytest.fixture(scope="module")
def server(cluster, case, tmp_path_factory):
    with serve(cluster, tmp_path_factory.mktemp("server"), cluster.token) as server:
        server.add_model(case.path)
        wait_for(lambda: len(farm(server)["instance_types"]) == 2)
        yield server


@pytest.fixture(scope="module")
def completed(server, cluster):
    """A task for each node."""
    tasks = [start_on(server, node, name=HOSTILE_NAME) for node in cluster.nodes]
    return [server.wait(task, ["completed"]) for task in tasks]


def farm(server):
    groups = server.get("capabilities")["resource_groups"]
    return next(group for group in groups if group["name"] == "farm")


def start_on(server, node, **settings):
    # Without a budget, a task would not wait for a busy node's cores.
    placement = {"resource_group": "farm", "instance_type": node.instance_type}
    return server.start_task(budget=0.1, **placement, **settings)


def start_and_hold(server, busy_node):
    task = start_on(server, busy_node)
    server.wait(task, ["accelerating"])
    wait_for(lambda: "waiting for another tuner" in server.log(task))
    return task


def worker_of(task):
    """Its process id, or None. Only the test's own processes are visible."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == f"burnish\0worker\0{task}\0".encode():
                return int(path.parent.name)
    return None


def check_saved_model(server, task, case, folder):
    saved = server.save(task)
    assert saved["instance_type"] == task["instance_type"]
    reply = server.request("GET", f"optimized-models/{saved['id']}/download")
    assert reply.status == 200
    path = folder / "net.burnish"
    path.write_bytes(reply.body)
    sample = case.sample()
    case.check(burnish.load(path).run(sample), sample)


def test_capabilities_list_the_types_of_both_nodes(server, cluster):
    group, capabilities = farm(server), server.get("capabilities")
    types = sorted(node.instance_type for node in cluster.nodes)
    assert (group["kind"], group["error"], sorted(group["instance_types"])) == ("ray", None, types)
    listed = capabilities["instance_types"]
    assert sorted(kind["name"] for kind in listed if "farm" in kind["resource_groups"]) == types
    assert capabilities["instance_type"] == cluster.nodes[0].instance_type


def test_a_wrong_ray_token_is_reported(cluster, tmp_path):
    with serve(cluster, tmp_path, "wrong") as server:
        assert "token" in wait_for(lambda: farm(server)["error"])
        assert farm(server)["instance_types"] == []


@pytest.mark.parametrize("instance_type", [None, "abacus"])
def test_a_task_must_name_one_of_the_types(server, instance_type):
    reply = server.create(resource_group="farm", instance_type=instance_type)
    assert reply.expect(400)["field"] == "instance_type"


@pytest.mark.parametrize("index", [0, 1], ids=["head", "second"])
def test_a_task_runs_on_the_node_of_its_type(server, cluster, completed, case, tmp_path, index):
    task, node = completed[index], cluster.nodes[index]
    job = cluster.wait(task["id"], "SUCCEEDED")
    assert job["driver_node_id"] == node.id
    assert task["instance_type"] == node.instance_type
    assert (task["report"]["hardware_context"]["isa"] == "baseline") == (index == 1)
    check_saved_model(server, task, case, tmp_path)


def test_the_entrypoint_carries_only_the_id(cluster, completed):
    for task in completed:
        assert task["name"] == HOSTILE_NAME
        job = cluster.jobs(task["id"])[-1]
        assert job["entrypoint"] == f"burnish worker {task['id']}"
        assert "pwned" not in str(job)
        assert TOKEN not in str(job)


def test_only_the_model_of_this_machines_type_is_deployed(server, completed):
    own, other = completed
    for task in completed:
        server.save(task)
    refusal = server.post("services", {"name": "net", "task": other["id"]}).expect(409)
    assert refusal["reoptimize"]["instance_type"] == own["instance_type"]
    assert server.get("services")["services"] == []
    server.post("services", {"name": "net", "task": own["id"]}).expect(201)


def test_stopping_a_task_stops_its_job_and_ends_its_token(server, cluster):
    node = cluster.nodes[1]
    with node.busy():
        task = start_and_hold(server, node)
        token = cluster.wait(task, "RUNNING")["runtime_env"]["env_vars"]["BURNISH_TOKEN"]
        inputs = f"/worker/v1/tasks/{task}/inputs"
        assert server.request("GET", inputs, token=token).status == 200
        server.request("GET", "tasks", token=token).expect(401)

        # Or else it might end by itself, on hearing from the server.
        os.kill(worker_of(task), signal.SIGSTOP)
        assert server.post(f"tasks/{task}/stop").expect(200)["status"] == "stopped"
        server.request("GET", inputs, token=token).expect(401)
        cluster.wait(task, "STOPPED")
        wait_for(lambda: worker_of(task) is None)
    assert server.get(f"tasks/{task}")["status"] == "stopped"


def test_a_queued_task_outlasts_rays_start_timeout_unless_stopped(server, cluster):
    node = cluster.nodes[1]
    with node.busy():
        running = start_and_hold(server, node)
        stopped, queued = start_on(server, node), start_on(server, node)
        cluster.wait(stopped, "PENDING")
        # Ray cannot stop a job that has not started, so this one times out too.
        server.post(f"tasks/{stopped}/stop").expect(200)
        wait_for(lambda: TIMED_OUT in [job["error_type"] for job in cluster.jobs(queued)])
        assert server.get(f"tasks/{queued}")["status"] in ("queued", "starting")
    server.wait(running, ["completed"])
    server.wait(queued, ["completed"])
    assert server.get(f"tasks/{stopped}")["status"] == "stopped"
    assert len(cluster.jobs(stopped)) == 1


def test_a_running_task_survives_a_killed_server(server, cluster, case, tmp_path):
    node = cluster.nodes[1]
    with node.busy():
        task = start_and_hold(server, node)
        job = cluster.wait(task, "RUNNING")
        server.stop(signal.SIGKILL)
    # The worker has to keep its result until the server is back.
    wait_for(lambda: any(node.temporary.glob("*/result.zip")))
    server.start()
    shown = server.wait(task, ["completed"])
    assert cluster.wait(task, "SUCCEEDED")["submission_id"] == job["submission_id"]
    check_saved_model(server, shown, case, tmp_path)


# This comes last, since the node does not return.
def test_a_lost_node_fails_its_tasks_and_another_can_take_them(server, cluster, case, tmp_path):
    head, lost = cluster.nodes
    with lost.busy():
        task = start_and_hold(server, lost)
        queued = start_on(server, lost)
        cluster.wait(queued, "PENDING")
        lost.kill()
    assert "node has died" in server.wait(task, ["failed"])["error"]
    wait_for(lambda: farm(server)["instance_types"] == [head.instance_type])

    server.post(f"tasks/{task}/restart", {"instance_type": head.instance_type}).expect(200)
    shown = server.wait(task, ["completed"])
    assert cluster.wait(task, "SUCCEEDED")["driver_node_id"] == head.id
    assert shown["instance_type"] == head.instance_type
    check_saved_model(server, shown, case, tmp_path)
    assert lost.instance_type in server.wait(queued, ["failed"])["error"]

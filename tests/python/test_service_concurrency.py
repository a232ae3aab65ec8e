"""All kinds of request at once. `./dev test --threads` runs this under ThreadSanitizer."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from conftest import Case
from servers import Server


def test_inference_tasks_and_deployments_overlap(service: Server, encoder: Case) -> None:
    service.add_model(encoder.path)
    first = service.complete()
    service.deploy(first)
    is_over = threading.Event()

    def infer(seed: int) -> None:
        sample = encoder.sample(seed, batch=1 + seed % 3, length=1 + seed % 61)
        encoder.check(service.outputs("net", sample), sample)

    def watch(_: int) -> None:
        for path in ("tasks", "tasks?search=job", "tags", "services", "models"):
            service.get(path)
        assert service.request("GET", "/metrics").status == 200

    def come_and_go(n: int) -> None:
        name = f"guest{n}"
        service.post("services", {"name": name, "task": first["id"]}).expect(201)
        service.infer(name, encoder.sample()).expect(200)
        service.request("DELETE", f"services/{name}").expect(204)
        task = service.start_task(tags=[name])
        # It may have ended by itself.
        assert service.post(f"tasks/{task}/stop").status in (200, 409)
        service.request("DELETE", f"tasks/{task}").expect(204)

    def repeat(action: Callable[[int], None], start: int) -> None:
        for n in count(start):
            action(n)
            if is_over.is_set():
                return

    actions = [infer] * 4 + [watch, come_and_go]
    with ThreadPoolExecutor(len(actions)) as pool:
        clients = [pool.submit(repeat, action, 1000 * k) for k, action in enumerate(actions)]
        try:
            for _ in range(3):
                service.deploy(service.complete())
        finally:
            is_over.set()
        for client in clients:
            client.result()
    assert service.get("tasks")["total"] == 4
    assert [each["name"] for each in service.get("services")["services"]] == ["net"]

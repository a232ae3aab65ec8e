"""The console, in Debian's Chromium, against a real server."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from conftest import cores_taken
from servers import TOKEN, Server

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def server(command, tmp_path):
    with Server(command, "--home", tmp_path / "home", "--root", tmp_path) as running:
        yield running


@pytest.fixture
def tolerated():
    """The failed requests that a test brings about, which Chromium logs as errors."""
    return []


@pytest.fixture
def page(browser, server, tolerated):
    """Signed in. It must not complain, open an alert, or ask anything of another origin."""
    page, noise = browser.new_page(base_url=server.url), []

    def on_console(message):
        if message.type == "error" and not any(words in message.text for words in tolerated):
            noise.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", lambda error: noise.append(error))
    page.on("dialog", lambda dialog: (noise.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: server.url in request.url or noise.append(request.url))
    page.set_default_timeout(PATIENCE_MS)
    page.goto(f"/#token={TOKEN}")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    yield page
    page.close()
    assert noise == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def field(within, label):
    return within.get_by_label(label, exact=True)


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def upload(page, *files):
    with page.expect_file_chooser() as chooser:
        button(page, "Choose files").click()
    chooser.value.set_files(files)
    confirm(page, "Add")


def expect_error(control, words):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_have_accessible_description(re.compile(words, re.IGNORECASE))


def expect_status(within, status):
    expect(within.locator(".status")).to_have_text(status)


def listed(page):
    return page.locator("tbody .name")


def test_from_upload_to_a_correct_inference(page, server, convnet, tmp_path):
    sample = convnet.sample(batch=1)
    np.savez(tmp_path / "photos.npz", **convnet.sample(seed=1, batch=1))

    link(page, "Models").click()
    button(page, "Add model").first.click()
    upload(page, convnet.path)
    link(page, "Optimize").click()
    expect(field(page, "Tensor Information")).to_have_value("image:float(1*3*16*16)")
    field(page, "Name").fill("classifier")
    button(page, "Upload test data").click()
    upload(page, tmp_path / "photos.npz")
    expect(field(page, "Test data").locator(":checked")).to_contain_text("photos")
    page.get_by_text("Other settings").click()
    field(page, "Tuning budget").fill("600")
    with cores_taken():
        button(page, "Start").click()
        expect_status(page, "Accelerating")
        expect(page.get_by_role("log")).to_contain_text("waiting for another tuner")
        button(page, "Stop").click()
        expect_status(page, "Stopped")

    link(page, "Re-accelerate").click()
    expect(field(page, "Test data").locator(":checked")).to_contain_text("photos")
    page.get_by_text("Other settings").click()
    expect(field(page, "Tuning budget")).to_have_value("600")
    field(page, "Tuning budget").fill("0.5")
    button(page, "Re-accelerate").click()
    expect_status(page, "Completed")
    expect(page.get_by_role("log")).to_contain_text("fold_constants")
    [task] = server.get("tasks")["tasks"]
    assert (task["attempt"], server.get(f"tasks/{task['id']}")["settings"]["budget"]) == (2, 0.5)

    page.get_by_role("tab", name="Report").click()
    expect(page.frame_locator("iframe").locator(".waterfall")).to_be_visible()
    assert "allow-scripts" not in page.locator("iframe").get_attribute("sandbox")
    button(page, "Save to repository").click()
    expect(button(page, "Deploy")).to_be_visible()
    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(page.get_by_text("No tasks yet")).to_be_visible()

    link(page, "Optimized models").click()
    button(page, "Download").click()
    with page.expect_download() as download:
        confirm(page, "Download")
    [saved] = server.get("optimized-models")["optimized_models"]
    assert download.value.suggested_filename.endswith(".burnish")
    assert download.value.path().read_bytes() == Path(saved["path"], saved["file"]).read_bytes()

    button(page, "Deploy").click()
    confirm(page, "Deploy")
    expect_status(page, "Ready")
    field(page, "Values").fill(str(sample["image"].tolist()))
    button(page, "Send request").click()
    shown = field(page, "Output logits").locator("pre").inner_text()
    convnet.check({"logits": np.array([shown.split(",")], "f4")}, sample)
    expect(page.locator("[data-key=Requests] dd")).to_have_text("1")


def test_signing_in_and_out(page, tolerated):
    tolerated.append("401")
    assert TOKEN not in page.url
    link(page, "Datasets").click()
    button(page, "Sign out").click()
    page.reload()
    field(page, "Token").fill("wrong")
    page.keyboard.press("Enter")
    expect_error(field(page, "Token"), "not the server")
    field(page, "Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No datasets yet")).to_be_visible()

    page.goto("/#token=outdated")
    expect(page.get_by_text("does not accept your token")).to_be_visible()
    expect(field(page, "Token")).to_be_focused()


def test_names_tags_and_logs_stay_text(page, server, convnet):
    server.add_model(convnet.path, MARKUP)
    # No tensor has this name, so it comes back in the error and the log.
    task = server.start_task(MARKUP, name=MARKUP, tags=[MARKUP], outputs=[MARKUP])
    server.wait(task, ["failed"])

    def expect_text(where):
        expect(where).to_contain_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)

    page.reload()
    expect_text(listed(page))
    expect_text(page.locator("tbody .tag"))
    button(page, "Edit tags").click()
    expect_text(page.get_by_role("dialog").locator(".tag"))
    page.keyboard.press("Escape")
    listed(page).click()
    expect_text(page.get_by_role("heading", level=1))
    expect_text(page.locator(".callout"))
    expect_text(page.get_by_role("log"))
    link(page, "Re-accelerate").click()
    expect_text(field(page, "Task names"))
    link(page, "Models").click()
    expect_text(listed(page))


def test_the_form_checks_what_is_typed(page, server, convnet, tmp_path, tolerated):
    tolerated.append("400")
    folder = tmp_path / "original"
    folder.mkdir()
    convnet.path.rename(folder / convnet.path.name)
    server.post("models", {"name": "net", "path": str(folder)}).expect(201)
    link(page, "New task").first.click()
    button(page, "Start").click()
    expect_error(field(page, "Name"), "give the task a name")
    expect(field(page, "Name")).to_be_focused()
    expect(page.get_by_text("Choose a model.")).to_be_visible()

    field(page, "Name").fill("job")
    page.get_by_role("checkbox", name="convnet.onnx").check()
    expect(page.get_by_text("Fits the model")).to_be_visible()
    shapes = field(page, "Tensor Information")
    shapes.fill("image:float(1*3*16*16")
    expect_error(shapes, "line 1")
    shapes.fill("picture:float(1*3*16*16)")
    expect_error(shapes, "picture")
    shapes.fill("image:float(4*3*16*16)")
    expect(page.get_by_text("Fits the model")).to_be_visible()

    field(page, "Output path").fill(str(folder / "out"))
    button(page, "Start").click()
    expect_error(field(page, "Output path"), "overlap")
    expect(field(page, "Output path")).to_be_focused()
    assert server.get("tasks")["total"] == 0


def test_several_models_give_the_tasks_of_the_preview(page, server, convnet, encoder):
    server.add_model(convnet.path, "vision", source="trained")
    server.add_model(encoder.path, "text", source="imported")
    link(page, "New task").first.click()
    field(page, "Name").fill("nightly")
    field(page, "Tags").press_sequentially("a,b")
    models = page.get_by_role("group", name="Models").get_by_role("checkbox")
    field(page, "Trained").check()
    expect(models).to_have_accessible_name(re.compile("vision"))
    models.check()
    field(page, "All").check()
    models.first.check()
    expect(page.get_by_text("inputs differ")).to_be_visible()
    expect(field(page, "Tensor Information")).to_have_value("")

    names = ["nightly-vision-v1#1", "nightly-text-v1#2"]
    expect(field(page, "Task names").get_by_role("listitem")).to_have_text(names)
    button(page, "Start").click()
    expect(listed(page)).to_have_text(names[::-1])
    assert [task["tags"] for task in server.get("tasks")["tasks"]] == [["a", "b"]] * 2


def test_the_list_filters_pages_and_stays_live(page, server, convnet):
    server.add_model(convnet.path)
    server.complete(name="keeper", tags=["best"])
    for task in server.create(models=[{"name": "net"}] * 20, qat=True).expect(201)["tasks"]:
        server.wait(task["id"], ["failed"])
    page.reload()
    expect(listed(page)).to_have_count(20)
    button(page, "Next page").click()
    expect(listed(page)).to_have_text(["keeper"])

    field(page, "Status").select_option("Failed")
    expect(page.get_by_text("1–20 of 20")).to_be_visible()  # noqa: RUF001
    field(page, "Tag").select_option("best")
    page.reload()
    expect(page.get_by_text("No task matches")).to_be_visible()
    button(page, "Clear filters").click()
    page.keyboard.type("keep")
    expect(listed(page)).to_have_text(["keeper"])

    button(page, "Edit tags").click()
    button(page, "Remove best").click()
    page.keyboard.type("good")
    confirm(page, "Save tags")
    expect(page.locator("tbody .tag")).to_have_text(["good"])
    server.start_task(name="keep up", qat=True)
    expect(listed(page)).to_have_text(["keep up", "keeper"])
    expect(button(page, "Edit tags").last).to_be_focused()


def test_a_model_for_another_machine_can_be_optimized_again(page, server, convnet, tolerated):
    tolerated.append("409")
    server.add_model(convnet.path)
    server.save(server.complete(level="fp16"))

    # One machine has one instance type, so the request is made to ask for another.
    def elsewhere(route):
        body = route.request.post_data_json
        route.continue_(post_data=body and body | {"instance_type": "elsewhere"})

    page.route("**/api/v1/services", elsewhere)
    link(page, "Optimized models").click()
    button(page, "Deploy").click()
    button(page.get_by_role("dialog"), "Deploy").click()
    link(page, "Re-optimize for this machine").click()
    expect(page.get_by_role("checkbox", name="convnet.onnx")).to_be_checked()
    expect(page.get_by_role("radio", name="FP16")).to_be_checked()


def test_trying_a_service_starts_from_the_shapes_that_were_tuned(page, server, encoder):
    server.add_model(encoder.path)
    saved = server.save(server.complete(tensor_info="input_ids:int64(1*5)"))
    server.post("services", {"name": "text", "optimized_model": saved["id"]}).expect(201)
    page.goto("/#/services/text")
    ids = page.get_by_role("group", name="input_ids")
    expect(field(ids, "Shape")).to_have_value("1, 5")
    for typed, words in [("1 2", "takes 5 values"), ("1.5", "no INT64")]:
        field(ids, "Values").fill(typed)
        button(page, "Send request").click()
        expect_error(field(ids, "Values"), words)
    field(ids, "Values").fill("3")
    button(page, "Send request").click()
    expect(field(page, "Output states")).to_contain_text("FP32 [1, 5, 16]")


def test_the_page_rides_out_a_restart_of_the_server(page, server, tolerated):
    tolerated.append("net::ERR_")
    field(page, "Search tasks").fill("half typed")
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(field(page, "Search tasks")).to_have_value("half typed")
    expect(field(page, "Search tasks")).to_be_focused()

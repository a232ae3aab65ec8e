"""The profile's page and the report's, in Debian's Chromium."""

import json

import onnx
import pytest

import burnish

pytestmark = pytest.mark.filterwarnings("ignore:.*(assumed|busy)")

MARKUP = "</title></pre><img src=x onerror=alert(1)>\"'&amp;"
NET = """net (float[1,16,32,32] x) => (float[1,16,32,32] y) {
    a = Conv <pads=[1,1,1,1]> (x, w)
    n = BatchNormalization(a, s, s, s, s)
    leftover = Conv <pads=[1,1,1,1]> (n, w)
    b = Relu(n)
    y = Conv <pads=[1,1,1,1]> (b, w)
}"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, which must neither fetch anything nor complain."""
    page, noise = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda what: noise.append(what))

    def open_page(html):
        (tmp_path / "page.html").write_text(html)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert [getattr(each, "url", each) for each in noise] == [(tmp_path / "page.html").as_uri()]


@pytest.fixture
def marked_up(make_case, tmp_path):
    """A model with markup in its own name, its nodes', its modules', its code and that file's."""
    code = tmp_path / "<b>&.py"
    code.write_text("".join(f"    line_{line}()  # {MARKUP}\n" for line in range(1, 6)))
    model = onnx.load(make_case(NET, w=(16, 16, 3, 3), s=(16,)).path)
    for line, node in enumerate(model.graph.node, 1):
        node.name = f"/<i>{line}/{MARKUP}\x1b[2J"
        node.doc_string = f"{code}({line}): forward\n"
    onnx.save(model, tmp_path / "<i>net.onnx")
    return tmp_path / "<i>net.onnx"


def test_the_profile_draws_every_kernel_and_links_advice_to_its_line(show, marked_up):
    profile = burnish.profile(marked_up, threads=1, progress=False)
    page = show(profile.to_html())
    kernels = profile.to_dict()["operators"]
    tips = page.locator("#timeline rect title").all_text_contents()
    assert all(any(tip.startswith(f"{each['op']} /") for tip in tips) for each in kernels)
    chart = page.locator("#roofline").bounding_box()
    circles = [each.bounding_box() for each in page.locator("#roofline circle").all()]
    assert len(circles) == sum(each["flops"] > 0 for each in kernels)
    for box in circles:
        for start, size in (("x", "width"), ("y", "height")):
            assert 0 < box[start] + box[size] / 2 - chart[start] < chart[size]

    page.locator("article", has_text="unused_value").locator("a").click()
    row = page.locator("tr:target").inner_text()
    assert "line_3()" in row
    assert "unused_value" in row


def test_names_and_code_stay_text_in_every_form(show, marked_up):
    profile = burnish.profile(marked_up, progress=False)
    page = show(profile.to_html())
    assert page.locator("img, i, script, td b").count() == 0
    assert page.title() == "Burnish profile: <i>net.onnx"
    assert page.locator(".source code").first.inner_text() == f"    line_1()  # {MARKUP}"
    assert "\x1b" not in str(profile)
    names = {event["name"] for event in json.loads(profile.to_trace())["traceEvents"]}
    assert f"/<i>1/{MARKUP}\x1b[2J" in names


def test_a_narrow_screen_scrolls_only_the_charts_and_tables(show, marked_up):
    page = show(burnish.profile(marked_up, progress=False).to_html())
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_reports_waterfall_leads_from_the_baseline_to_the_result(show, marked_up):
    report = burnish.optimize(marked_up, budget=2, progress=False)[2]
    page = show(report.to_html())
    assert page.locator("img, i, script").count() == 0
    found = report.to_dict()
    gains = [
        step["name"]
        for step in found["optimizations"]
        if step["status"] == "effective" and step["speedup"] != "na"
    ]
    labels = page.locator(".waterfall > div:nth-child(3n+1)").all_inner_texts()
    assert [each for each in labels if "noise" not in each] == ["Baseline", *gains, "Optimized"]

    first, *steps, last = (each.bounding_box() for each in page.locator(".bar").all())
    overall = found["overall"]
    share = overall["optimized_ms"] / overall["baseline_ms"]
    assert last["width"] == pytest.approx(share * first["width"], abs=2)
    level = first["x"] + first["width"]
    for step in steps[: len(gains)]:
        assert step["x"] + step["width"] == pytest.approx(level, abs=2)
        level = step["x"]

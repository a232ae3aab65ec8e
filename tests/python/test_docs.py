"""The manual's examples run, and its links lead somewhere. manual.py lists the marks."""

import re
from pathlib import Path

import pytest

import burnish
import doc_models
from manual import PAGES, ROOT, Reader, blocks_of, examples_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def name_of(page):
    return page.stem


def convert(name):
    burnish.convert(f"{name}.onnx", progress=False).save(f"{name}.burnish")


def set_scene(page, reader):
    """What a page takes its reader to have, beyond the files and variables that all share."""
    match page.stem:
        case "command-line":
            convert("model")
        case "inference":
            convert("resnet50")
            reader.serve("--model", "resnet=resnet50.burnish")
        case "mask-rcnn":
            reader.variables["graph_def"] = doc_models.detector()
        case "service":
            Path("models").mkdir()
            reader.changes["/data/models"] = str(Path("models").resolve())
            reader.changes["3f9c2a71d0be"] = "$(burnish task list | grep -Eow '[0-9a-f]{12}')"


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    doc_models.write_files(tmp_path)
    with Reader(monkeypatch, **doc_models.variables()) as reader:
        yield reader


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=name_of)
def test_the_examples_run(page, reader):
    set_scene(page, reader)
    for block in examples_of(page):
        reader.run(block)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "burnish inspect missing.onnx\ntrue"),
        ("python", "burnish.inspect('missing.onnx')"),
        ("c", 'fprintf(stderr, "failed");'),
        ("bash", "true"),
    ],
)
def test_a_faulty_example_fails_unless_it_is_marked(reader, language, code):
    block = f"```{language}\n{code}\n```\n"
    Path("page.md").write_text(f"<!-- not run: a reason -->\n{block}\n{block}")
    (unmarked,) = examples_of(Path("page.md"))
    with pytest.raises((AssertionError, burnish.Error), match=r"at page\.md:[67]"):
        reader.run(unmarked)


def test_excerpts_are_current():
    for block in (block for page in PAGES for block in blocks_of(page)):
        if block.mark.startswith("excerpt of "):
            source = (ROOT / block.mark.split()[-1]).read_text().splitlines()
            assert [line for line in block.code.splitlines() if line not in source] == []


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """Each is a file, and a heading in it or none."""
    prose = re.sub(r"`[^`\n]*`", "code", prose_of(page))
    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / name).resolve() if name else page, anchor


def test_links_resolve():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_sources_that_pages_name_exist():
    named = r"`((?:src|include|python|web|tests|bench|examples|scripts|requirements)/[\w./-]+)`"
    paths = {path for page in PAGES for path in re.findall(named, prose_of(page))}
    assert paths
    assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) - {target for target, _ in links_of(readme)} == set()

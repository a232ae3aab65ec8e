"""The service's repository of models and data sets."""

import shutil

import numpy as np
import pytest

from servers import PICKLE, Server, zipped

PROTOTXT = b'layer { name: "x" type: "Input" top: "x" }'


def files_of(entry):
    return {file["path"]: file["format"] for file in entry["files"]}


def test_versions_are_numbered_listed_and_filtered_by_source(service, convnet, root):
    first = service.add_model(convnet.path)
    shutil.copy(convnet.path, root)
    second = {"name": "net", "source": "trained", "path": str(root / convnet.path.name)}
    second = service.post("models", second).expect(201)

    assert (first["version"], first["source"], first["uploaded"]) == ("v1", "imported", True)
    assert (second["version"], second["path"], second["format"]) == ("v2", str(root), "onnx")
    assert service.get("models")["models"] == [second, first]
    assert service.get("models?source=trained")["models"] == [second]
    again = service.upload("models", {"a.onnx": convnet.path}, name="net", version="v1")
    assert again.expect(409)["field"] == "version"


def test_deleting_removes_uploaded_files_and_leaves_a_roots(service, convnet, root, tmp_path):
    service.add_model(convnet.path)
    shutil.copy(convnet.path, root)
    service.post("models", {"name": "net", "path": convnet.path.name}).expect(201)

    service.request("DELETE", "models?name=net&version=v3").expect(404, "v2, v1")
    service.request("DELETE", "models?name=net").expect(204)
    assert service.get("models")["models"] == []
    assert list((tmp_path / "home/uploads").iterdir()) == []
    assert (root / convnet.path.name).exists()


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {"a.onnx": b"?", "b/c.ONNX": b"?", "notes.txt": b"hi"},
            {"a.onnx": "onnx", "b/c.ONNX": "onnx"},
        ),
        (
            {"n.prototxt": PROTOTXT, "n.caffemodel": b"\n\x01n", "solver.prototxt": b"lr: 1"},
            {"n.prototxt": "caffe"},
        ),
        ({"saved_model.pb": b"?", "variables/v.index": b"?"}, {".": "saved_model"}),
        (
            {"1/saved_model.pb": b"?", "2/saved_model.pb": b"?"},
            {"1": "saved_model", "2": "saved_model"},
        ),
        ({"g.pbtxt": b'node { name: "x" }', "labels.pbtxt": b"item {}"}, {"g.pbtxt": "tensorflow"}),
        ({"model_index.json": b"{}", "unet/w.bin": PICKLE}, {".": "diffusers"}),
        ({"c.yaml": b"_BASE_: b.yaml", "w.pkl": PICKLE}, {"c.yaml": "detectron2"}),
        ({"c.py": b"model = dict()", "w.pth": PICKLE}, {"c.py": "mmdetection"}),
        ({"n.prototxt": PROTOTXT.decode().encode("utf-16"), "w": b""}, {"n.prototxt": "caffe"}),
        ({"deploy.txt": PROTOTXT, "README.md": PROTOTXT}, {"deploy.txt": "caffe"}),
        ({"disguised.onnx": PICKLE}, {"disguised.onnx": "pytorch"}),
    ],
)
def test_formats_are_detected(service, files, found):
    assert files_of(service.upload("models", files, name="m").expect(201)) == found


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"photo.png": b"\x89PNG...."}, "a PNG image"),
        ({"a.txt": b"a", "b.txt": b"b"}, "no file is a model"),
        ({"a.zip": b"PK but no archive"}, "a.zip cannot be opened"),
        ({}, "file: is missing"),
    ],
)
def test_what_is_no_model_is_refused_and_leaves_nothing(service, tmp_path, files, words):
    service.upload("models", files, name="m").expect(400, words)
    assert [*(tmp_path / "home/uploads").iterdir(), *(tmp_path / "home/tmp").iterdir()] == []


def test_an_archive_reads_like_its_folder_however_it_was_packed(service, convnet):
    model = convnet.path.read_bytes()
    for files in (
        {"net.onnx": model},
        {"my net/net.onnx": model, "__MACOSX/my net/._net.onnx": b"?", ".DS_Store": b"?"},
        {"export\\net.onnx": model},
    ):
        entry = service.upload("models", {"NET.ZIP": zipped(files)}, name="net").expect(201)
        assert (files_of(entry), entry["bytes"]) == ({"net.onnx": "onnx"}, len(model))


def test_uploads_past_the_limit_are_refused(command, tmp_path):
    with Server(command, "--home", tmp_path / "home", "--max-upload", 1) as server:
        large = bytes(2_000_000)
        server.upload("models", {"a.onnx": large}, name="m").expect(413, "1.0 MB")
        server.upload("models", {"a.zip": zipped({"a.onnx": large})}, name="m").expect(413)
        assert list((tmp_path / "home/tmp").iterdir()) == []


def test_a_data_set_is_uploaded_once_and_serves_many_tasks(service, convnet, tmp_path):
    service.add_model(convnet.path)
    for batch in (3, 5):
        np.savez(tmp_path / f"{batch}.npz", **convnet.sample(batch=batch))
    files = {path.name: path for path in tmp_path.glob("*.npz")}
    data = service.upload("datasets", files, name="photos").expect(201)

    for settings in ({"test_data": "photos"}, {"calib_data": data["id"], "level": "INT8"}):
        task = service.complete(**settings)
        assert task["settings"][next(iter(settings))] == data["id"]
        assert "3,3,16,16" in str(task["report"]["diagnosis"]).replace(" ", "")
    service.upload("datasets", {"a.npy": b"<html>"}, name="page").expect(400, "an HTML page")
    assert service.create(test_data="nothing").expect(404)["field"] == "test_data"


def test_tensor_information_is_suggested_and_checked(service, encoder):
    entry = service.add_model(encoder.path)
    suggested = service.get(f"models/{entry['id']}/tensor-info")
    assert suggested["tensor_info"] == "input_ids:int64(1*128)\nattention_mask:int64(1*128)"
    assert suggested["assumed"]

    def fault(text):
        verdict = service.post("tensor-info", {"text": text, "models": [{"name": "net"}]})
        assert verdict.expect(200)["valid"] == (verdict.json()["error"] is None)
        return verdict.json()["error"]

    assert fault(suggested["tensor_info"]) is None
    assert fault("\ufeffinput_ids\uff1aINT64( 1 \u00d7 4 , 1x64 )\r\n") is None
    assert "column" in fault("input_ids:int64(1*")
    assert "not an input" in fault("image:float(1*3)")
    assert "the model takes int64" in fault("input_ids:float(1*3)")


def test_only_shapes_that_the_model_runs_with_are_suggested(service, make_case):
    def suggestion(graph, **weights):
        entry = service.add_model(make_case(graph, **weights).path)
        return service.get(f"models/{entry['id']}/tensor-info")

    # Its table has too few positions for the usual length.
    short = suggestion(
        """short (float[batch,length] x) => (float[batch,length] y)
        <int64[1] zero = {0}> {
        length = Shape <start=1> (x)
        positions = Slice (table, zero, length)
        y = Add (x, positions)
    }""",
        table=(40,),
    )
    assert short["tensor_info"] == "x:float(1*32)"
    assert service.complete(tensor_info=short["tensor_info"])

    unknown = suggestion("unknown (float[] x) => (float[] y) { y = Relu (x) }")
    assert unknown["tensor_info"] == "" and "rank" in unknown["note"]


def test_a_zip_inside_an_uploaded_folder_stays_a_file(service, convnet, tmp_path):
    files = {"net/net.onnx": convnet.path, "net/words.zip": zipped({"words.txt": b"a"})}
    entry = service.upload("models", files, name="net").expect(201)
    kept = (tmp_path / "home/uploads" / entry["id"]).iterdir()
    assert sorted(path.name for path in kept) == ["net.onnx", "words.zip"]

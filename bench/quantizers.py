"""The rivals' int8 models, made by their own tools from the same calibration data as Burnish's.

Each is kept in the cache folder, under the version of the tool that made it.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from bench.environments import cache_folder
from bench.models import Array, Case

CALIBRATION_SAMPLES = 16
PER_CHANNEL_OPSET = 13


def calibration_samples(case: Case) -> list[dict[str, Array]]:
    """Inputs like the case's own, and none the same: its elements in other orders."""
    random = np.random.default_rng(0)
    return [
        {
            name: random.permutation(array.ravel()).reshape(array.shape)
            for name, array in case.inputs.items()
        }
        for _ in range(CALIBRATION_SAMPLES)
    ]


def cached(case: Case, tool: str, name: str, write: Callable[[Path], None]) -> Path:
    source = case.path.stat()
    key = f"{case.path.resolve()} {source.st_size} {source.st_mtime_ns} {version(tool)} {name}"
    folder = cache_folder() / "quantized" / hashlib.sha256(key.encode()).hexdigest()[:16]
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            write(made / name)
            made.rename(folder)
    return folder / name


def by_onnxruntime(case: Case, static: bool) -> Path:
    def write(path: Path) -> None:
        from onnxruntime import quantization as q

        logging.disable(logging.WARNING)
        fused = path.with_name("fused.onnx")
        model = onnx.load(case.path)
        if model.opset_import[0].version < PER_CHANNEL_OPSET:
            model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
        q.quant_pre_process(model, fused, skip_symbolic_shape=True)
        # Without VNNI its products of 8-bit weights saturate, and its manual advises 7 bits.
        common = {
            "per_channel": True,
            "reduce_range": not has_vnni(),
            "weight_type": q.QuantType.QInt8,
        }
        if static:
            samples = iter(calibration_samples(case))
            reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
            q.quantize_static(fused, path, reader, activation_type=q.QuantType.QUInt8, **common)
        else:
            q.quantize_dynamic(fused, path, op_types_to_quantize=["MatMul", "Gemm"], **common)
        fused.unlink()

    return cached(case, "onnxruntime", "static.onnx" if static else "dynamic.onnx", write)


def by_nncf(case: Case, transformer: bool) -> Path:
    def write(path: Path) -> None:
        os.environ["NNCF_CI"] = "1"  # Turns its telemetry off.
        import nncf
        import openvino as ov

        nncf.set_log_level(logging.ERROR)
        os.dup2(2, 1)  # Its progress bars would land in the table.
        model = ov.Core().read_model(case.path)
        model.reshape({name: ov.PartialShape(x.shape) for name, x in case.inputs.items()})
        quantized = nncf.quantize(
            model,
            nncf.Dataset(calibration_samples(case)),
            subset_size=CALIBRATION_SAMPLES,
            model_type=nncf.ModelType.TRANSFORMER if transformer else None,
        )
        ov.save_model(quantized, path, compress_to_fp16=False)

    return cached(case, "nncf", "transformer.xml" if transformer else "default.xml", write)


def cpu_flags() -> list[str]:
    return Path("/proc/cpuinfo").read_text().split()


def has_vnni() -> bool:
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(cpu_flags())


def has_bf16() -> bool:
    return "avx512_bf16" in cpu_flags()

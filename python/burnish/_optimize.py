"""The ways in to the optimizer."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeAlias

from burnish import _core, _torch_job
from burnish._arguments import Names, PathLike
from burnish._arrays import Sample
from burnish._job import set_source_options, to_options, to_spec
from burnish._load import warn_caller, wrap
from burnish._model import Model
from burnish._progress import Progress, ProgressCallback
from burnish._report import ModelInfo, Profile, Report
from burnish._source import Source, opened
from burnish._spec import Spec

TestData: TypeAlias = Iterable[Sample] | Sample | PathLike


def optimize(
    source: Source,
    optimization_level: str = "lossless",
    device_type: str = "cpu",
    inputs: Names | None = None,
    outputs: Names | None = None,
    test_data: TestData | None = None,
    calib_data: TestData | None = None,
    max_error: float | None = None,
    metric: Callable[[Model], float] | None = None,
    max_drop: float | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    tensor_info: PathLike | None = None,
    weights: PathLike | None = None,
    budget: float | None = None,
    threads: int | None = None,
    bank: PathLike | None = None,
    progress: bool | ProgressCallback = True,
    *,
    disable_passes: Names | None = None,
    calibration: str = "mse",
    python: PathLike | None = None,
    trust_code: bool = False,
) -> tuple[Model, Spec, Report]:
    """Rewrites and tunes a model for this machine, and checks that its answers held.

    Args:
        source: The path of an ONNX, Caffe, TensorFlow, PyTorch or offline model; an
            `onnx.ModelProto`, a `tf.GraphDef` or the bytes of either; a Keras model; or a PyTorch
            module, ExportedProgram, detector or diffusers pipeline.
        optimization_level: "lossless", or the lowest precision that layers may get: "fp16" or
            "int8".
        device_type: "cpu", "gpu", or "edge" for a small Arm64 device.
        inputs, outputs: Names of tensors or nodes at which to cut the graph.
        test_data: A list of samples, each a dict by name, a tuple or one array; or the path of a
            file or folder of samples. Generated when absent.
        calib_data: Typical inputs for "int8", in the same forms or as any iterable. It is read
            once, a sample at a time.
        max_error: The relative L2 error allowed in each output. The level decides the default.
        metric, max_drop: A function that scores a `Model`, the higher the better, and how far lower
            precision may bring that score down (0.01 by default). They replace the level's
            default `max_error`.
        signature, tags: Which part of a SavedModel to take.
        tensor_info: The shapes to tune for, as Tensor Information or the path of a file of it.
        weights: The `.caffemodel` that goes with a Caffe prototxt, or a detector's checkpoint.
        budget: Seconds of tuning. 0 times no candidates.
        threads: The threads to tune for and run on. Defaults to every usable core.
        bank: The folder for tuning results that outlive a job. Defaults to `TUNE_BANK_PATH`, or
            else to `burnish/bank` in the user's cache folder.
        progress: Whether to show progress on `sys.stderr`, or a `callback(percent, phase)`.
            Whatever the callback raises stops the job.
        disable_passes: The passes and lowering steps to leave out, as the report names them.
        calibration: How ranges follow from `calib_data`: "mse", "min-max" or "percentile".
        python: Another interpreter, in which to export a file of PyTorch's.
        trust_code: Whether opening such a file may run code that it brings.

    Returns:
        The model, the settings that it was measured with, and the report. For an MMDetection
        detector or a pipeline, the model is one of the same class, with a `save` method.
    """
    arguments = dict(locals())
    spec = to_spec(arguments)
    with Progress(progress) as callback:
        if _torch_job.takes(arguments):
            result, model, report = _torch_job.run(arguments, spec, callback, tunes=True)
            assert report is not None
        else:
            options = to_options(arguments, spec)
            with opened(source) as native:
                model, report = _core.optimize(native, options, callback)
            result = wrap(model)
    warn_caller(report.warnings)
    return (
        result,
        replace(spec, threads=model.threads, bank=spec.bank or report.bank),
        Report(report),
    )


def convert(
    source: Source,
    optimization_level: str = "lossless",
    device_type: str = "cpu",
    inputs: Names | None = None,
    outputs: Names | None = None,
    test_data: TestData | None = None,
    calib_data: TestData | None = None,
    max_error: float | None = None,
    metric: Callable[[Model], float] | None = None,
    max_drop: float | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    tensor_info: PathLike | None = None,
    weights: PathLike | None = None,
    budget: float | None = None,
    threads: int | None = None,
    bank: PathLike | None = None,
    progress: bool | ProgressCallback = True,
    *,
    disable_passes: Names | None = None,
    calibration: str = "mse",
    python: PathLike | None = None,
    trust_code: bool = False,
) -> Model:
    """Applies the passes and what the bank knows, without timing anything.

    It takes the arguments of `optimize`, and needs no data. An offline model keeps its tuning.
    Given `test_data`, `max_error` or a lower level, it undoes any step that breaks the error
    budget.
    """
    arguments = dict(locals())
    spec = to_spec(arguments)
    with Progress(progress) as callback:
        if _torch_job.takes(arguments):
            result, model, _ = _torch_job.run(arguments, spec, callback, tunes=False)
        else:
            options = to_options(arguments, spec)
            with opened(source) as native:
                model = _core.convert(native, options, callback)
            result = wrap(model)
    warn_caller([*callback.warnings, *model.warnings])
    return result


def profile(
    source: Source | Model,
    optimization_level: str = "lossless",
    device_type: str = "cpu",
    inputs: Names | None = None,
    outputs: Names | None = None,
    test_data: TestData | None = None,
    calib_data: TestData | None = None,
    max_error: float | None = None,
    metric: Callable[[Model], float] | None = None,
    max_drop: float | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    tensor_info: PathLike | None = None,
    weights: PathLike | None = None,
    budget: float | None = None,
    threads: int | None = None,
    bank: PathLike | None = None,
    progress: bool | ProgressCallback = True,
    *,
    disable_passes: Names | None = None,
    calibration: str = "mse",
    python: PathLike | None = None,
    trust_code: bool = False,
) -> Profile:
    """Times each kernel, traces it to the model's code, and says which lines to change.

    It takes the arguments of `convert`, and profiles the model that that gives, on the largest of
    the test samples or stated shapes. An offline model or a `Model` is profiled as it is. A PyTorch
    module is also watched as it runs eagerly, so that the advice is about the code as written.
    """
    arguments = dict(locals())
    spec = to_spec(arguments)
    with Progress(progress) as callback:
        if isinstance(source, Model):
            result = _core.profile(source._native, to_options(arguments, spec), callback)
        elif _torch_job.takes(arguments):
            result = _torch_job.profile(arguments, spec, callback)
        else:
            options = to_options(arguments, spec)
            with opened(source) as native:
                result = _core.profile(native, options, callback)
    warn_caller(result.warnings)
    return Profile(result)


def inspect(
    source: Source,
    *,
    signature: str | None = None,
    tags: Names | None = None,
    weights: PathLike | None = None,
    tensor_info: PathLike | None = None,
    python: PathLike | None = None,
    trust_code: bool = False,
) -> ModelInfo:
    """Describes a model, even one that Burnish cannot run. PyTorch's needs `tensor_info`."""
    arguments = dict(locals())
    options = _core.Options("lossless", "cpu", b"")
    set_source_options(options, arguments)
    if _torch_job.takes(arguments):
        return ModelInfo(_torch_job.inspect(source, options))
    with opened(source) as native:
        return ModelInfo(_core.inspect(native, options))

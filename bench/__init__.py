"""Races Burnish against ONNX Runtime and OpenVINO. Run it with `./dev bench`."""

import os

# These libraries report their use as they are imported, unless told not to beforehand.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1"
)


class BenchError(Exception):
    """A failure that is explained to the user without a traceback."""

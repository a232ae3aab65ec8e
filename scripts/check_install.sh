#!/usr/bin/env bash
# Uses Burnish from outside the checkout, as a user would: the CMake package, then the wheel.
# `./dev test` runs this after the release build.
set -euo pipefail

cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

rm -rf build/install build/examples
cmake --install build/release --prefix build/install >/dev/null
cmake -S examples -B build/examples -G Ninja -DCMAKE_PREFIX_PATH="$root/build/install" \
  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON >/dev/null
cmake --build build/examples

# A model with a custom operator runs where that is registered, and is refused by name elsewhere.
.venv/bin/python - "$scratch/custom.onnx" <<'END'
import sys

import onnx

model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17, "com.example" : 1]>
custom (float[n,2] a, float[n,2] b) => (float[n] y) { y = com.example.Distance (a, b) }""")
onnx.save(model, sys.argv[1])
END
distances=$(TUNE_BANK_PATH=$scratch/bank build/examples/custom_operator "$scratch"/custom.{onnx,burnish})
[[ $distances == $'5\n13' ]]
refusal=$(build/release/bin/burnish inspect "$scratch/custom.burnish" 2>&1 || true)
[[ $refusal == *com.example.Distance*register_operator* ]]

# With the flags and relative paths of build/release, ccache already has every object.
.venv/bin/python -m build --wheel --no-isolation --outdir "$scratch" \
  -Cbuild-dir=build/wheel -Ccmake.define.BURNISH_WERROR=ON >"$scratch/wheel.log" 2>&1 ||
  { cat "$scratch/wheel.log" && exit 1; }
.venv/bin/python examples/generated_model.py "$scratch/net.onnx"

cd "$scratch"
unset PYTHONPATH
export TUNE_BANK_PATH=$scratch/bank BURNISH_LOCK_DIR=$scratch/locks
"$root/.venv/bin/python" -m venv clean
clean/bin/pip install --quiet --constraint "$root/requirements/demo.txt" ./*.whl
clean/bin/burnish optimize net.onnx -o net.burnish --budget 1
clean/bin/python - <<'END'
import burnish
import numpy as np

image = np.random.default_rng(0).standard_normal((2, 3, 96, 96), dtype=np.float32)
model, _, _ = burnish.optimize("net.onnx", test_data=[image], budget=1, progress=False)
np.savez("run.npz", image=image, python=model(image), cli=burnish.load("net.burnish")(image))
END

"$root/.venv/bin/python" - <<'END'
import numpy as np
import onnxruntime

run = np.load("run.npz")
(expected,) = onnxruntime.InferenceSession("net.onnx").run(None, {"image": run["image"]})
for route in ("python", "cli"):
    error = np.linalg.norm(run[route] - expected) / np.linalg.norm(expected)
    assert error <= 1e-4, f"the model from the wheel's {route} is off by {error:.1e}"
print("The wheel's models agree with ONNX Runtime.")
END

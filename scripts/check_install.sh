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

scripts/build_wheel.sh "$scratch"
.venv/bin/python examples/generated_model.py "$scratch/net.onnx"

cd "$scratch"
unset PYTHONPATH
"$root/.venv/bin/python" -m venv clean
clean/bin/pip install --quiet --constraint "$root/requirements/demo.txt" ./*.whl
clean/bin/python "$root/scripts/use_wheel.py"
"$root/.venv/bin/python" "$root/scripts/use_wheel.py" --judge .

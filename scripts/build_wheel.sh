#!/usr/bin/env bash
# Builds the wheel into the given folder, as `pip install .` does. It needs the system's libzip and
# SQLite until `./dev wheel` has repaired it.
set -euo pipefail

folder=$(realpath "$1")
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

# With the flags and relative paths of build/release, ccache already has every object.
log=$(.venv/bin/python -m build --wheel --no-isolation --outdir "$folder" \
  -Cbuild-dir=build/wheel -Ccmake.define.BURNISH_WERROR=ON 2>&1) || { echo "$log" && exit 1; }

#!/usr/bin/env bash
# fuzz.sh [TARGET] [SECONDS], for ./dev fuzz. Each run goes on from the inputs that earlier ones kept.
set -euo pipefail

targets=(onnx tensorflow caffe offline tensors shapes)
if [[ ${1:-} == [a-z]* && " ${targets[*]} " == *" $1 "* ]]; then
  targets=("$1")
  shift
fi
seconds=${1:-600}
if [[ $# -gt 1 || ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: ./dev fuzz [TARGET] [SECONDS], where TARGET is one of: ${targets[*]}" >&2
  exit 2
fi

tree=build/fuzz
cmake --preset fuzz >/dev/null
cmake --build $tree --target "${targets[@]/#/fuzz_}"

# Each try writes files, which in memory costs next to nothing.
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR UBSAN_OPTIONS=${UBSAN_OPTIONS:-halt_on_error=1:print_stacktrace=1}

if [[ ! -d $tree/seeds ]]; then
  python tests/fuzz/seeds.py "$TMPDIR/seeds"
  mv "$TMPDIR/seeds" $tree/seeds
fi

mkdir -p $tree/faults
for target in "${targets[@]}"; do
  # Leaks are looked for once, at the end. The entropic schedule would take four fifths of the time.
  fuzzer=("$tree/bin/fuzz_$target" "-artifact_prefix=$tree/faults/$target-" -max_len=32768
    -timeout=10 -detect_leaks=0 -malloc_limit_mb=256 -rss_limit_mb=3072
    -entropic=0)
  kept=$tree/kept/$target
  if [[ ! -d $kept ]]; then
    # Only the seeds that reach something new.
    mkdir -p "$kept"
    "${fuzzer[@]}" -merge=1 "$kept" "$tree/seeds/$target"
  fi
  "${fuzzer[@]}" "-max_total_time=$seconds" -print_final_stats=1 "$kept"
done

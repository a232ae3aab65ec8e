#!/usr/bin/env bash
# For ./dev test --threads: runs what build/tsan holds, and fails if any process reports a race.
set -euo pipefail

reports=$(mktemp -d)
show_reports() {
  local status=$?
  if compgen -G "$reports/*" >/dev/null; then
    cat "$reports"/* >&2
    status=1
  fi
  rm -r "$reports"
  exit $status
}
trap show_reports EXIT
# The C library guards its time zone with a lock that the sanitizer cannot see.
echo race:tzset_internal >"$reports/.suppressions"
# To files, since nobody reads all that a server and its tasks print.
export TSAN_OPTIONS="log_path=$reports/tsan die_after_fork=0 suppressions=$reports/.suppressions"

build/tsan/bin/test_base
build/tsan/bin/test_threads
# With eight cores a server runs eight requests at once. This build has only one instance type,
# and is too slow to tune anything within a few seconds.
BURNISH_CORES=8 BURNISH_COMMAND=$PWD/build/tsan/bin/burnish PYTHONPATH=build/release/python \
  python -m pytest --quiet tests/python/test_service_{concurrency,inference,tasks}.py \
  -k "not of_this_instance_type and not resumes_from_its_workspace"

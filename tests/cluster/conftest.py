"""Runs pytest again in namespaces of its own, so that Ray has no network and outlives nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))
pytest.register_assert_rewrite("clusters", "servers")

from clusters import OWN_PROCESSES  # noqa: E402

INSIDE = "BURNISH_TEST_IN_NAMESPACE"
FAILURE = pytest.StashKey[str]()
# Any other host name would be looked up in the DNS.
SET_UP = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && hostname localhost && "$@"'


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if INSIDE in os.environ:
        return
    for user in ([], ["--user", "--map-root-user"]):
        enter = ["env", f"{INSIDE}=1", "unshare", *user, "--net", "--uts", *OWN_PROCESSES]
        enter += ["sh", "-c", SET_UP, "sh"]
        trial = subprocess.run([*enter, "true"], capture_output=True, text=True, check=False)
        if trial.returncode == 0:
            os.execvp(
                "env", [*enter, sys.executable, "-m", "pytest", *config.invocation_params.args]
            )
        config.stash[FAILURE] = trial.stderr.strip()


@pytest.fixture(scope="session")
def namespace(pytestconfig):
    if INSIDE not in os.environ:
        reason = pytestconfig.stash.get(FAILURE, "run pytest on tests/cluster alone")
        pytest.skip(f"Ray is started only in a network namespace of its own: {reason}")

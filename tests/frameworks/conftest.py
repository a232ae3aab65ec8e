"""These tests run in the frameworks' own environments, and the frameworks are their oracles."""

import os
import subprocess
import sys
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import pytest
import torch

import burnish

sys.path.append(str(Path(__file__).parents[1] / "python"))
pytest.register_assert_rewrite("checks")


@pytest.fixture(autouse=True)
def fresh_state(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("TUNE_BANK_PATH", str(folder / "bank"))
    monkeypatch.setenv("BURNISH_LOCK_DIR", str(folder / "locks"))
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def command():
    """Runs `burnish` with this interpreter as its exporter, and the package off its path."""

    def run(*arguments, status=0, python=sys.executable):
        path = Path(burnish.__file__).parents[2] / "bin" / "burnish"
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        line = [path, *map(str, arguments), f"--python={python}"]
        result = subprocess.run(line, capture_output=True, text=True, env=environment, check=False)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result.stderr if status else result.stdout

    return run

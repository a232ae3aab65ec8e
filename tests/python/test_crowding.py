"""The benchmark of crowded cores. Its times are not judged here."""

import re

import numpy as np
import pytest

from bench import crowding


def test_each_setting_gets_a_column_and_a_group_gets_the_process(convnet, tmp_path, capsys):
    np.savez(convnet.path.with_suffix(".npz"), **convnet.sample())
    members = tmp_path / "half" / "cgroup.procs"
    arguments = [str(convnet.path), "--rounds=1", f"--group={members.parent}"]
    with pytest.raises(SystemExit):
        crowding.main(arguments)
    assert "is not a cgroup" in capsys.readouterr().err

    members.parent.mkdir()
    members.touch()
    assert crowding.main(arguments) == 0
    heading, _, row = capsys.readouterr().out.splitlines()
    assert "A busy neighbour" in heading and "half" in heading
    assert len(re.findall(r"\d\.\d\dx", row)) == 5
    assert members.read_text().isdigit()

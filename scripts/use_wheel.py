"""Uses an installed wheel on net.onnx in the working folder, and leaves its answers in run.npz.

Those are then judged from another environment, which has ONNX Runtime.
"""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

COMMAND = Path(sys.executable).with_name("burnish")
# Every Linux has these: the C and C++ runtimes, and zlib.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|gcc_s|stdc\+\+|z)\.so\.\d+")


def check_libraries() -> None:
    """Python brings SQLite along, so that the wheel runs does not show that it has its own."""
    packages = Path(sysconfig.get_path("platlib"))
    files = [path for path in (COMMAND, *packages.glob("burnish*/**/*")) if path.is_file()]
    programs = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert programs
    # A bundled library finds the others only through the program that loads it.
    for program in (path for path in programs if path.parent.name != "burnish.libs"):
        listing = subprocess.check_output(["ldd", program], text=True)
        for name, place in re.findall(r"(\S+) => (\S+)", listing):
            is_own = Path(place).is_relative_to(packages)
            assert is_own or SYSTEM_LIBRARY.fullmatch(name), f"{program} needs the system's {name}"


def use() -> None:
    import burnish

    os.environ |= {"TUNE_BANK_PATH": "bank", "BURNISH_LOCK_DIR": "locks"}
    image = np.random.default_rng(0).standard_normal((2, 3, 96, 96), dtype=np.float32)
    # An archive needs libzip, and the bank SQLite.
    np.savez_compressed("sample.npz", image=image)
    for line in (
        "optimize net.onnx --test-data sample.npz --budget 1 --no-progress",
        "run net.burnish --input sample.npz --output results",
    ):
        subprocess.run([COMMAND, *line.split()], check=True)
    model, _, _ = burnish.optimize("net.onnx", test_data="sample.npz", budget=1, progress=False)
    np.savez("run.npz", image=image, python=model(image), command=np.load("results/features.npy"))


def judge(folder: Path) -> None:
    import onnxruntime

    run = np.load(folder / "run.npz")
    session = onnxruntime.InferenceSession(folder / "net.onnx")
    (expected,) = session.run(None, {"image": run["image"]})
    for route in ("python", "command"):
        error = np.linalg.norm(run[route] - expected) / np.linalg.norm(expected)
        assert error <= 1e-4, f"the model from the wheel's {route} is off by {error:.1e}"
    print("The wheel's models agree with ONNX Runtime.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="allow no library of the system's")
    parser.add_argument("--judge", type=Path, metavar="FOLDER", help="judge the answers there")
    options = parser.parse_args()
    if options.judge:
        judge(options.judge)
        return
    if options.alone:
        check_libraries()
    use()


if __name__ == "__main__":
    main()

"""Computers unlike a developer's: no folder to write to, or output in a narrow code page."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wonted
from tests.signals import machine
from tests.store.test_database import DISKS

KERNEL = "from numba import njit\ndouble = njit(cache=True)(lambda x: 2 * x)\n"
# As Windows sets up output that is redirected.
NARROW = "import sys, wonted.cli; sys.stdout.reconfigure(encoding='cp1252'); wonted.cli.main()"


@pytest.mark.skipif(sys.platform != "linux", reason="it limits a process as Linux does")
def test_kernels_compile_with_no_writable_package_and_no_home(tmp_path):
    (package := tmp_path / "installed/wonted").mkdir(parents=True)
    for name in ("__init__.py", "compile_cache.py"):
        shutil.copy(Path(wonted.__file__).with_name(name), package)
    (package / "kernel.py").write_text(KERNEL)
    package.chmod(0o555)
    script = DISKS["read-only"] + "import numba, wonted.kernel; print(wonted.kernel.double(21))"
    places = {"PYTHONPATH": package.parent, "HOME": package, "TMPDIR": tmp_path}
    done = subprocess.run([sys.executable, "-c", script], env=places, capture_output=True)
    package.chmod(0o755)
    assert (done.stderr, done.stdout) == (b"", b"42\n")
    [cache] = tmp_path.glob("wonted-numba-*")
    assert cache.stat().st_mode & 0o777 == 0o700
    assert list(cache.rglob("*.nbc"))


def test_redirected_output_holds_any_name(tmp_path):
    wonted.Detector(tmp_path / "plant.db").learn("ΔP", machine(400))
    command = [sys.executable, "-c", NARROW, "tasks", "--store", tmp_path / "plant.db"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONIOENCODING"}
    assert "ΔP" in subprocess.run(command, env=environment, capture_output=True).stdout.decode()

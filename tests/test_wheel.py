"""The wheel contains every package, and works without the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "harklet", *ROOT.glob("*/harklet_*")]


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    """A copy of the sources, with new subpackages that pyproject.toml does not list."""
    directory = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(package, directory / package.relative_to(ROOT), ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, directory)
    for subpackage in "harklet/new", "trainer/harklet_trainer/new", "trainer/harklet_trainer/new/nested":
        (directory / subpackage).mkdir()
        (directory / subpackage / "__init__.py").touch()
    return directory


@pytest.fixture(scope="module")
def wheel(source_directory):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."], cwd=source_directory, check=True
    )
    (path,) = source_directory.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_wheel_contains_every_file_of_every_package_once(source_directory, wheel):
    packages = [source_directory / package.relative_to(ROOT) for package in PACKAGES]
    expected = [
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("*")
        if path.is_file()
    ]
    assert len(packages) == 7
    assert sorted(name for name in wheel.namelist() if ".dist-info/" not in name) == sorted(expected)


def test_demo_runs_from_the_wheel_with_no_system_compiler(wheel, tmp_path):
    wheel.extractall(tmp_path / "installed")
    # -S skips the .pth file of an editable install, so no module can come from the checkout.
    search_path = [tmp_path / "installed", sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, search_path)), "PATH": ""}
    command = [sys.executable, "-S", "-m", "harklet", "demo"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"^(\w+) +\d+\.\d\d ", result.stdout, re.MULTILINE) == ["lights", "faster", "slower", "stop"]
    assert (tmp_path / "harklet-demo/kws/src/kws.c").exists()

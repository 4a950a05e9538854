"""An export is reproducible, can be checked for staleness, and never overwrites a user's file.

An export is the directory with the C library and build files that `harklet.export` generates for a model.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

import harklet
from harklet import HarkletError
from harklet_core.audio import encode_wav
from harklet_core.files import write_atomically

from ..simulator.models import raise_thresholds


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


@pytest.fixture
def retrained(model):
    return raise_thresholds(model)


def test_an_export_is_independent_of_directory_hash_seed_and_time_zone(model, tmp_path):
    harklet.export(model, tmp_path / "here", self_test=True)
    command = [sys.executable, "-m", "harklet", "export", "ready", "-o", "thère too", "--self-test"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}, check=True)
    assert read_files(tmp_path / "here") == read_files(tmp_path / "thère too")


def test_sha256sum_verifies_the_manifest(model, tmp_path, tool):
    files = harklet.export(model, tmp_path)
    result = subprocess.run([tool("sha256sum"), "--strict", "-c", "harklet.sha256"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0 and result.stdout.count(b": OK") == len(files) == len(read_files(tmp_path)) - 1


def test_check_passes_only_an_export_that_is_up_to_date(cli, retrained, tmp_path):
    directory, other_model_file = tmp_path / "kws", tmp_path / "other.harklet"
    harklet.save_model(retrained, other_model_file)
    assert cli("export", "ready", "-o", directory, "--check").exit_code == 1 and not directory.exists()
    assert cli("export", "ready", "-o", directory).exit_code == 0
    before = read_files(directory)
    assert cli("export", "ready", "-o", directory, "--check").exit_code == 0
    for arguments in ([other_model_file], ["ready", "--self-test"], ["ready", "--name", "lamp"]):
        result = cli("export", *arguments, "-o", directory, "--check")
        assert result.exit_code == 1 and "is stale in" in result.stderr
    assert read_files(directory) == before


def test_check_reports_changed_missing_and_obsolete_files(model, tmp_path):
    harklet.export(model, tmp_path, self_test=True)
    (tmp_path / "src/kws.c").write_bytes((tmp_path / "src/kws.c").read_bytes() + b" ")
    (tmp_path / "library.json").unlink()
    assert harklet.check_export(model, tmp_path, self_test=True) == ["library.json", "src/kws.c"]
    assert "src/kws_selftest.c" in harklet.check_export(model, tmp_path)


def test_a_checkout_with_windows_line_endings_is_up_to_date_and_can_be_updated(model, retrained, tmp_path):
    harklet.export(model, tmp_path)
    for name, content in read_files(tmp_path).items():
        (tmp_path / name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert harklet.check_export(model, tmp_path) == []
    harklet.export(retrained, tmp_path)
    assert harklet.check_export(retrained, tmp_path) == []


def test_exporting_again_replaces_and_removes_only_generated_files(model, retrained, tmp_path):
    harklet.export(model, tmp_path / "old", self_test=True)
    (tmp_path / "old/src/main.c").write_text("mine")
    os.utime(tmp_path / "old/src/kws_audio.h", (1, 1))
    harklet.export(retrained, tmp_path / "old")
    harklet.export(retrained, tmp_path / "new")
    assert read_files(tmp_path / "old") == read_files(tmp_path / "new") | {"src/main.c": b"mine"}
    assert (tmp_path / "old/src/kws_audio.h").stat().st_mtime == 1, "an unchanged file must cause no rebuild"


@pytest.mark.parametrize("exported_before", [False, True])
@pytest.mark.parametrize("name", ["README.md", "CMakeLists.txt", "src/kws.c", "harklet.sha256"])
def test_a_conflicting_user_file_aborts_the_export_without_changes(name, exported_before, model, retrained, tmp_path):
    if exported_before:
        harklet.export(model, tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = read_files(tmp_path)
    with pytest.raises(HarkletError, match=name):
        harklet.export(retrained, tmp_path)
    assert read_files(tmp_path) == before


def test_a_manifest_path_outside_the_directory_is_not_removed(model, tmp_path):
    harklet.export(model, tmp_path / "kws")
    manifest, outside_file = tmp_path / "kws/harklet.sha256", tmp_path / "README.md"
    outside_file.write_bytes((tmp_path / "kws/README.md").read_bytes())
    (line,) = [line for line in manifest.read_text().splitlines() if line.endswith("README.md")]
    extra = [line.replace("README.md", name) for name in ("../README.md", "src/../../README.md", str(outside_file))]
    manifest.write_text(manifest.read_text() + "\n".join(extra))
    harklet.export(model, tmp_path / "kws")
    assert outside_file.exists()


def test_an_interrupted_export_can_be_completed_with_any_model(model, retrained, tmp_path, monkeypatch):
    harklet.export(model, tmp_path)

    def write_or_interrupt(path, content):
        if path.name == "kws.h":
            raise KeyboardInterrupt
        write_atomically(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("harklet_core.files.write_atomically", write_or_interrupt)
        harklet.export(retrained, tmp_path)
    harklet.export(model, tmp_path)
    assert harklet.check_export(model, tmp_path) == []


def test_an_export_under_another_name_is_rejected_in_the_same_directory(model, tmp_path):
    harklet.export(model, tmp_path, name="lamp")
    with pytest.raises(HarkletError, match="Give each its own directory"):
        harklet.export(model, tmp_path, name="fan")


@pytest.mark.parametrize("name", ["", "9lives", "a-b", "../up", "a b", "开灯", "stdint"])
def test_an_invalid_c_name_is_rejected(name, cli, tmp_path):
    assert cli("export", "ready", "-o", tmp_path, "--name", name).exit_code == 1
    assert read_files(tmp_path) == {}


def test_an_output_path_that_is_a_file_is_rejected(model, tmp_path):
    (tmp_path / "kws").write_text("mine")
    with pytest.raises(HarkletError, match="is a file, not a directory"):
        harklet.export(model, tmp_path / "kws")


@pytest.mark.parametrize(("seconds", "message"), [(1, "would prove nothing"), (11, "limit of 10 s")])
def test_a_self_test_on_silence_or_a_long_recording_is_rejected(seconds, message, model, tmp_path):
    (tmp_path / "a.wav").write_bytes(encode_wav(np.zeros(16000 * seconds, np.int16), 16000))
    with pytest.raises(HarkletError, match=message):
        harklet.export(model, tmp_path / "kws", self_test=tmp_path / "a.wav")

"""Exporting a model as a C library, and checking whether an export is up to date.

A pack is a model's vocabulary in binary, which firmware can load at run time.
"""

from pathlib import Path

import numpy as np

from harklet_codegen.config import Loadable
from harklet_codegen.export import AudioPart, SelfTest, render_export
from harklet_codegen.output_directory import GeneratedDirectory
from harklet_core.audio import Samples, create_empty_samples, simulate_delayed_stereo, stream_audio, to_samples
from harklet_core.errors import require
from harklet_core.events import ACCEPT_ALL
from harklet_core.model import Model
from harklet_core.modelfile import load_ready_model
from harklet_simulator.host import Recognizer

MANIFEST_NAME = "harklet.sha256"
MAX_SELF_TEST_SECONDS = 10
VOWEL_PITCH_HZ = 125
VOWEL_FORMANTS_HZ = ((300, 2300), (700, 1200), (350, 800))


def export(
    model: Model,
    folder: str | Path,
    *,
    name: str = "kws",
    self_test: bool | str | Path = False,
    loadable: bool | Loadable = False,
) -> list[Path]:
    """Write `model` as a C library, and return the paths of its files.

    The library builds with CMake, Arduino, PlatformIO, ESP-IDF, Zephyr, Cargo and MicroPython.

    Args:
        folder: The output directory.
        name: The prefix of every C identifier.
        self_test: True adds NAME_selftest() on synthetic vowels. A path adds it on that recording, of up to 10 s.
        loadable: Whether the library can load packs. A Loadable also sets their limits.

    Raises:
        HarkletError: If `folder` holds an export with another name, or a file would be replaced that is not Harklet's
            unchanged output, or the self-test's audio gives no event.
    """
    output = open_export_directory(folder, name)
    files = render_export_files(model, name, self_test, loadable)
    output.update_files(files)
    return [output.directory / file for file in files]


def check_export_directory(output_directory: str | Path, name: str) -> None:
    """Raise HarkletError if an export with the prefix `name` could not be written to `output_directory`."""
    output = open_export_directory(output_directory, name)
    output.check_replaceable(render_export(load_ready_model(), name))  # Every model gives these file names.


def check_export(
    model: Model,
    folder: str | Path,
    *,
    name: str = "kws",
    self_test: bool | str | Path = False,
    loadable: bool | Loadable = False,
) -> list[str]:
    """Return the files that `export` with the same arguments would change or remove: none if `folder` is up to date.

    Differences in line endings are ignored.
    """
    files = render_export_files(model, name, self_test, loadable)
    return GeneratedDirectory(Path(folder), MANIFEST_NAME).find_differences(files)


def open_export_directory(directory: str | Path, name: str) -> GeneratedDirectory:
    """Return `directory`, after checking that it is writable and holds no export with a prefix other than `name`."""
    output = GeneratedDirectory(Path(directory), MANIFEST_NAME)
    output.check_replaceable([])
    existing_files = {file for file, _ in output.read_manifest()}
    require(
        not existing_files or f"src/{name}.h" in existing_files,
        f"{directory} holds an export whose name is not '{name}'. Give each its own directory",
    )
    return output


def render_export_files(
    model: Model, name: str, self_test: bool | str | Path, loadable: bool | Loadable
) -> dict[str, bytes]:
    """Return the content of each file of an export by its relative path. The parameters are those of `export`."""
    pack_limits = Loadable() if loadable is True else loadable or None
    if self_test is False:
        return render_export(model, name, loadable=pack_limits)
    return render_export(model, name, _build_self_test(model, None if self_test is True else self_test), pack_limits)


def _build_self_test(model: Model, recording: str | Path | None) -> SelfTest:
    """Return the audio of `recording`, or else of synthetic vowels, with its expected events with rejection off."""
    rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count
    if recording is not None:
        parts = [AudioPart(_read_short_recording(Path(recording), rate, channel_count))]
    else:
        parts = _synthesize_vowels(rate)
        if channel_count > 1:
            parts = [AudioPart(simulate_delayed_stereo(part.samples), part.repeat_count) for part in parts]
    samples = np.concatenate([part.samples for part in parts for _ in range(part.repeat_count)])
    events = Recognizer(model, ACCEPT_ALL).recognize(samples)
    require(events, "the self-test's audio gives no event, which would prove nothing: give a recording of a command")
    return SelfTest(parts, events)


def _read_short_recording(path: Path, rate: int, channel_count: int) -> Samples:
    samples = create_empty_samples(channel_count)
    for block in stream_audio(path, rate, channel_count):
        samples = np.concatenate([samples, block])
        is_within_limit = len(samples) <= MAX_SELF_TEST_SECONDS * rate
        require(is_within_limit, f"{path} is longer than the self-test's limit of {MAX_SELF_TEST_SECONDS} s")
    return samples


def _synthesize_vowels(rate: int) -> list[AudioPart]:
    """Return three vowels between two silences. Each part is one pitch period that repeats, to save flash."""
    seconds = np.arange(rate // VOWEL_PITCH_HZ) / rate
    silence = AudioPart(np.zeros(len(seconds), np.int16), VOWEL_PITCH_HZ // 2)
    periods = [
        sum(np.sin(2 * np.pi * hz * seconds) for hz in formants) * np.exp(-400 * seconds) / 8
        for formants in VOWEL_FORMANTS_HZ
    ]
    return [silence, *(AudioPart(to_samples(period), VOWEL_PITCH_HZ // 6) for period in periods), silence]

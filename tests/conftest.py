"""Fixtures and hooks for all tests."""

import gc
import os
import pickle
import shutil
from functools import cache, wraps
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import harklet
from harklet.cli import GC_THRESHOLD
from harklet_core import audio
from harklet_core.data import dataset
from harklet_core.files import write_atomically
from harklet_trainer.augment.background_sources import BackgroundSources

gc.set_threshold(GC_THRESHOLD)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SLOW_FILES = (
    "test_docs.py",
    "trainer/test_pipeline.py",
    "simulator/test_verification.py",
    "trainer/recipes/phrases/test_training.py",
    "trainer/recipes/test_adaptation.py",
    "firmware/test_properties.py",
    "trainer/recipes/test_wake.py",
    "trainer/pretraining/test_command.py",
    "trainer/test_budget.py",
    "test_wheel.py",
)
"""These run first, so that no worker is still in a slow file when the others have finished."""


@pytest.fixture(scope="module", autouse=True)
def young_garbage_collection():
    """Frees a file's emulators, which are in reference cycles and large. GC_THRESHOLD counts only objects."""
    yield
    gc.collect(1)


@pytest.fixture(scope="session")
def speech():
    """The directory of real recordings that HARKLET_SPEECH names."""
    directory = os.environ.get("HARKLET_SPEECH")
    if not directory or not Path(directory).is_dir():
        pytest.skip("needs real recordings: set HARKLET_SPEECH to their directory")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def example():
    """The directory of the bundled synthetic data set."""
    return Path(str(files("harklet_core") / "assets" / "example"))


@pytest.fixture(scope="session", autouse=True)
def cached_decoding(example):
    """Decodes each recording of `example` and `speech` only once for each sample rate. No test changes those files."""
    directories, stream_audio = (
        [example, Path(os.environ.get("HARKLET_SPEECH") or example).resolve()],
        audio.stream_audio,
    )
    read_blocks = cache(lambda *arguments: list(stream_audio(*arguments)))

    @wraps(stream_audio)
    def stream_cached_audio(path, rate, channels=1):
        if any(map(Path(path).is_relative_to, directories)):
            return (block.copy() for block in read_blocks(Path(path), rate, channels))
        return stream_audio(path, rate, channels)

    with pytest.MonkeyPatch.context() as patch:
        for module in audio, dataset:
            patch.setattr(module, "stream_audio", stream_cached_audio)
        yield


@pytest.fixture(scope="session")
def background_cache():
    """Maps a sample rate and a generator state to the synthesized sources and the generator's state afterward."""
    return {}


@pytest.fixture(scope="module", autouse=True)
def cached_background(background_cache):
    """Synthesizes the background audio only once for each sample rate and generator state. Results are unchanged."""
    build_sources = BackgroundSources.from_recordings

    def get_sources(rate, ignore, noise, rng):
        if ignore or noise:
            return build_sources(rate, ignore, noise, rng)
        key = rate, str(rng.bit_generator.state)
        if key not in background_cache:
            background_cache[key] = build_sources(rate, ignore, noise, rng), rng.bit_generator.state
        sources, rng.bit_generator.state = background_cache[key]
        return sources

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BackgroundSources, "from_recordings", get_sources)
        yield


@pytest.fixture(scope="session")
def example_model(example, tmp_path_factory, testrun_uid):
    """A model of the default kind, trained briefly on the synthetic data set. The workers of a run reuse it."""
    path = tmp_path_factory.getbasetemp().parent / f"example-model-{testrun_uid}.pickle"
    if not path.exists():
        write_atomically(path, pickle.dumps(harklet.train(example / "train", harklet.TrainingOptions(effort=0.3))))
    return pickle.loads(path.read_bytes())


@pytest.fixture(scope="session")
def example_model_file(example_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "lamp.harklet"
    harklet.save_model(example_model, path)
    return path


@pytest.fixture(scope="session")
def tool():
    """`tool("cmake")` is the path of that system program. Without it the test skips."""
    return lambda name: shutil.which(name) or pytest.skip(f"needs {name}, which is not installed")


@pytest.fixture(scope="session")
def cli():
    """`cli("info", path)` runs a command in this process. The result has exit_code, stdout and stderr."""
    from harklet.cli.app import app

    def run(*arguments, input=None):
        return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)

    return run


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    """With HARKLET_NO_SKIPS set, as in CI, a missing tool or recording is a failure."""
    if report.skipped and os.environ.get("HARKLET_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"HARKLET_NO_SKIPS is set, but this test did not run: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def model():
    """The bundled model of eight words."""
    from harklet_core.modelfile import load_ready_model

    return load_ready_model()

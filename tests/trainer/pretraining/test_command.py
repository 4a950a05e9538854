"""A tiny run of the command that pretrains the encoders."""

import sys

import jax
import numpy as np
import pytest

from harklet import read_audio
from harklet.trainer import pretraining
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.feature_synthesizer import FeatureSynthesizer
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.pretraining import recipe
from harklet_trainer.pretraining.config import ModelConfig, PretrainingConfig
from harklet_trainer.text.word_frequencies import WordFrequencies


@pytest.fixture
def fast_compilation():
    """Turns off most of XLA's optimizations, since a tiny run spends far longer compiling than computing."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def run_command(fast_compilation, monkeypatch, tmp_path):
    """`run_command(manifest, output_directory)` pretrains a tiny teacher network and one tiny encoder."""
    config = PretrainingConfig(
        teacher=ModelConfig("teacher", 16, 0, 8, 16, 0, lag=8),
        encoders=(ModelConfig("tiny", 16, 1, 8, 16, 2),),
        batch_size=32,
        updates_per_checkpoint=3,
        background_count=64,
        statistics_examples=96,
        synthesizer_updates=4,
    )
    monkeypatch.setattr(pretraining, "DEFAULT_CONFIG", config)
    monkeypatch.setenv("XLA_FLAGS", "")

    def run(manifest, output_directory):
        arguments = [manifest, "--work", tmp_path / "work", "-o", output_directory, "--updates", 8]
        monkeypatch.setattr(sys, "argv", ["pretraining", *map(str, arguments)])
        pretraining.main()

    return run


def test_an_interrupted_run_resumes_and_gives_the_same_assets(run_command, example, tmp_path, monkeypatch):
    manifest, output_directories = tmp_path / "words.tsv", (tmp_path / "first", tmp_path / "second")
    rows = [f"{path}\t{path.parent.name}\ten\n" for path in sorted(example.glob("train/*/*"))]
    manifest.write_text("".join(["path\ttext\tlanguage\n", *rows]), encoding="utf-8")
    checkpoints, save_tree = [], recipe.save_tree

    def save_and_record(path, tree):
        save_tree(path, tree)
        checkpoints.append((path, path.read_bytes()))

    monkeypatch.setattr(recipe, "save_tree", save_and_record)
    run_command(manifest, output_directories[0])

    manifest.unlink()
    (path, content), checkpoint_count = checkpoints[-2], len(checkpoints)
    path.write_bytes(content)
    run_command(manifest, output_directories[1])
    assert path.name == "second.npz" and len(checkpoints) == checkpoint_count + 1

    first, second = ({path.name: path.read_bytes() for path in directory.iterdir()} for directory in output_directories)
    samples = read_audio(example / "test/stop/m7_1.ogg", 16000)
    encoders = [PretrainedEncoder.from_bytes(files["encoder-tiny.npz"]) for files in (first, second)]
    features = [FeatureExtractor(pretrained.encoder).extract_longest_segment(samples) for pretrained in encoders]
    assert encoders[0].languages == ("en",) and features[0].std(axis=0).min() > 0
    assert np.array_equal(*features) and np.array_equal(encoders[0].background, encoders[1].background)
    assert len(WordFrequencies.from_bytes(second["word-frequencies.npz"]).counts) == 4
    assert all(
        np.isfinite(layer).all() for layer in FeatureSynthesizer.from_bytes(second["feature-synthesizer.npz"]).layers
    )


def test_a_manifest_without_languages_gets_a_one_line_error(run_command, example, tmp_path):
    (tmp_path / "words.tsv").write_text(f"path\ttext\n{example / 'test/stop/m7_1.ogg'}\tstop\n", encoding="utf-8")
    with pytest.raises(SystemExit, match=r"^harklet: .*words.tsv: each row needs a language, such as en$"):
        run_command(tmp_path / "words.tsv", tmp_path / "out")

"""The work directory of pretraining never mixes up manifests, and every English utterance gets a transcript.

A manifest is a table of recordings. Its audio is stored in files called shards, as cells of CELL_SAMPLES (20 ms).
"""

from types import SimpleNamespace

import numpy as np
import pytest

from harklet import HarkletError
from harklet_trainer.pretraining import corpus
from harklet_trainer.pretraining.shards import CELL_SAMPLES, ShardIndex


def test_manifests_with_the_same_name_get_separate_shards(example, tmp_path):
    for word in "stop", "lights":
        manifest = tmp_path / word / "train.tsv"
        manifest.parent.mkdir()
        manifest.write_text(f"path\ttext\tlanguage\n{example}/test/{word}/m7_1.ogg\t{word}\ten\n", encoding="utf-8")
        (index_path,) = corpus.pack_manifest(manifest, tmp_path / "work", lambda *_: None)
        assert np.load(index_path)["texts"].tolist() == [word]


@pytest.mark.parametrize("names", [["en.tsv"], ["de.tsv", "en.tsv"], ["en.tsv", "de.tsv", "zh.tsv"]])
def test_work_directory_of_other_manifests_raises_harklet_error(tmp_path, names):
    for _ in range(2):
        corpus.register_manifests([tmp_path / "en.tsv", tmp_path / "de.tsv"], tmp_path / "work")
    with pytest.raises(HarkletError, match="has checkpoints of other manifests"):
        corpus.register_manifests([tmp_path / name for name in names], tmp_path / "work")


def test_english_with_a_region_is_transcribed(monkeypatch):
    transcriber = SimpleNamespace(transcribe_clips=lambda clips: ["new"] * len(clips))
    monkeypatch.setitem(vars(corpus), "load_transcriber", lambda: transcriber)  # setattr would run the lazy import.
    shard = ShardIndex(np.ones(4, int), np.array(["", "", "old", ""]), np.array(["en", "en-GB", "en", "de"]))
    actual = corpus.add_missing_texts(shard, np.zeros((4, CELL_SAMPLES), np.int16))
    assert actual.texts.tolist() == ["new", "new", "old", ""]

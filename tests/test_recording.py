"""`harklet.record`, which prompts for each word `takes` times and saves each utterance, on a simulated audio source."""

import numpy as np
import pytest

from harklet import HarkletError, Prompter, Source, load_dataset, read_audio, record

RATE = 16000


@pytest.fixture
def create_source(example):
    """A function that returns a Source of `items`, each a word or an array, in sequence over white noise."""

    def create(*items, rate=RATE, offset=0):
        parts = [
            read_audio(example / "test" / item / "m7_1.ogg", rate) if isinstance(item, str) else item for item in items
        ]
        audio = np.concatenate([*(np.pad(part, (rate // 2, 0)) for part in parts), np.zeros(3 * rate)])
        audio = (audio + offset + np.random.default_rng(0).normal(scale=40, size=len(audio))).astype(np.int16)
        return Source(rate, iter(np.array_split(audio, len(audio) * 20 // rate)))

    return create


@pytest.fixture
def identify_word(example):
    """A function that returns the word whose complete waveform is in a file, by cross-correlation, or None."""

    def identify(path):
        samples = read_audio(path, RATE).astype(float)
        samples -= samples.mean()
        for original in sorted(example.glob("test/*/m7_1.ogg")):
            word = read_audio(original, RATE).astype(float)
            fft_size = len(samples) + len(word)
            correlation = np.fft.irfft(np.fft.rfft(samples, fft_size) * np.fft.rfft(word, fft_size).conj()).max()
            if correlation > 0.98 * (word @ word):
                return original.parent.name

    return identify


class RedoPrompter(Prompter):
    """Asks for one redo, after utterance number `redo_after`."""

    def __init__(self, redo_after):
        self.redo_after, self.count, self.is_requested = redo_after, 0, False

    def kept(self, path, samples, rate):
        """Count the utterance. `record` calls this after it saves one."""
        self.count += 1
        self.is_requested = self.count == self.redo_after

    def wants_redo(self):
        is_requested, self.is_requested = self.is_requested, False
        return is_requested


@pytest.mark.parametrize(("rate", "offset"), [(16000, 0), (48000, 0), (16000, -9000)])
def test_words_are_prompted_in_turn_and_saved_untruncated(tmp_path, create_source, identify_word, rate, offset):
    source = create_source("stop", "faster", "stop", "faster", rate=rate, offset=offset)
    paths = record(tmp_path, ["stop", "faster"], source, takes=2, speaker="ann")
    names = ["stop/ann_001.wav", "faster/ann_001.wav", "stop/ann_002.wav", "faster/ann_002.wav"]
    assert paths == [tmp_path / name for name in names]
    assert [identify_word(path) for path in paths] == ["stop", "faster"] * 2
    assert {clip.speaker for clip in load_dataset(tmp_path).clips} == {"ann"}


def test_clicks_and_faint_noise_are_not_saved(tmp_path, create_source, identify_word):
    faint_noise = np.random.default_rng(1).normal(scale=150, size=RATE // 2)
    (path,) = record(tmp_path, ["stop"], create_source(np.tile([9000, -9000], 100), faint_noise, "stop"), takes=1)
    assert identify_word(path) == "stop"


@pytest.mark.parametrize("utterances", [["lights", "stop", "faster"], ["stop", "lights", "faster"]])
def test_redo_moves_the_utterance_to_the_discarded_directory(tmp_path, create_source, identify_word, utterances):
    paths = record(
        tmp_path,
        ["stop", "faster"],
        create_source(*utterances),
        takes=1,
        prompter=RedoPrompter(utterances.index("lights") + 1),
    )
    assert [identify_word(path) for path in paths] == ["stop", "faster"]
    assert [identify_word(path) for path in tmp_path.glob(".discarded/*/*")] == ["lights"]
    assert len(load_dataset(tmp_path).clips) == 2


def test_existing_files_are_unchanged_and_utterances_survive_an_error(tmp_path, create_source, identify_word):
    (tmp_path / "stop").mkdir()
    (tmp_path / "stop/me_001.wav").write_bytes(b"existing")
    with pytest.raises(HarkletError, match="audio ended"):
        record(tmp_path, ["stop"], create_source("stop"), takes=2)
    assert (tmp_path / "stop/me_001.wav").read_bytes() == b"existing"
    assert identify_word(tmp_path / "stop/me_002.wav") == "stop"


def test_narrowband_source_is_not_upsampled(tmp_path, create_source):
    record(tmp_path, ["stop"], create_source("stop", rate=8000), takes=1)
    assert load_dataset(tmp_path).rate == 8000


@pytest.mark.parametrize(
    ("word", "speaker"), [("../up", "me"), ("..", "me"), ("", "me"), ("a\nb", "me"), ("x" * 300, "me"), ("go", "a_b")]
)
def test_invalid_word_or_speaker_name_raises_before_writing(tmp_path, word, speaker):
    with pytest.raises(HarkletError, match="name"):
        record(tmp_path / "data", [word], Source(RATE, iter([])), speaker=speaker)
    assert not list(tmp_path.iterdir())

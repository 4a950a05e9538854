"""Nested directories: the labels come from the correct level, or loading fails with a hint that works."""

import re
import shlex
import shutil

import pytest

from harklet import HarkletError, load_dataset
from harklet_core.data.dataset import read_dataset
from harklet_core.data.speakers import list_speaker_dataset

WORDS, SPEAKERS = ["four", "one", "seven", "six"], ["george", "jackson", "theo"]


@pytest.fixture
def create_dataset(speech, tmp_path):
    """A function that copies four clips per word and speaker into the directories of `layout`, and returns the root."""

    def copy_clips(layout, words=WORDS):
        for word in words:
            for speaker in SPEAKERS:
                directory = tmp_path / layout.format(word=word, speaker=speaker)
                directory.mkdir(parents=True, exist_ok=True)
                for path in sorted(speech.glob(f"digits/train/{word}/{speaker}_*"))[:4]:
                    shutil.copy(path, directory / f"{word}-{path.name}")
        return tmp_path

    return copy_clips


def load_speaker_dataset(data):
    """Return the data set in the directory `data`, with speakers as its labels, as for speaker identification."""
    return read_dataset(list_speaker_dataset(data, (), (), None), None, split_takes=False, progress=lambda *_: None)


@pytest.mark.parametrize("words", [WORDS, ["seven"]], ids=len)
@pytest.mark.parametrize("layout", ["recordings/{word}", "recordings/recordings/{word}"])
def test_extra_top_directory_is_rejected_with_the_correct_path(create_dataset, layout, words):
    with pytest.raises(HarkletError, match=r"words the outer directories \(recordings\)") as error:
        load_dataset(create_dataset(layout, words))
    assert load_dataset(re.search("give (.+) as DATA", str(error.value))[1]).words == words


@pytest.mark.parametrize("layout", ["all/{word}/{speaker}", "all/{speaker}/{word}"])
def test_extra_top_directory_is_rejected_despite_a_speaker_pattern(create_dataset, layout):
    with pytest.raises(HarkletError, match=r"give .*all as DATA"):
        load_dataset(create_dataset(layout), speaker_pattern="-(.+)_")


@pytest.mark.parametrize("words", [WORDS, ["seven"]], ids=len)
def test_speaker_directories_are_rejected_with_a_pattern_that_loads_them(create_dataset, words):
    data = create_dataset("{speaker}/{word}", words)
    with pytest.raises(HarkletError, match=r"outer directories \(george, .* inside \(.*seven") as error:
        load_dataset(data)
    pattern = shlex.split(str(error.value).partition("--speaker-pattern")[2])[0]
    clips = load_dataset(data, speaker_pattern=pattern).clips
    assert len(clips) == 12 * len(words)
    assert all(clip.path.name.startswith(f"{clip.text}-{clip.speaker}_") for clip in clips)


@pytest.mark.parametrize(
    "layout", ["{word}/{speaker}", "{word}/{word}", "{word}/{word} clips", "{word}/{speaker}/monday"]
)
def test_word_directory_may_have_subdirectories(create_dataset, layout):
    assert load_dataset(create_dataset(layout)).words == WORDS


def test_speaker_directory_may_have_subdirectories(create_dataset):
    assert load_speaker_dataset(create_dataset("{speaker}/{word}")).words == SPEAKERS


@pytest.mark.parametrize("layout", ["speakers/{speaker}", "{word}/{speaker}"])
def test_speakers_at_the_inner_level_are_rejected(create_dataset, layout):
    with pytest.raises(HarkletError, match=r"are the speakers .* inside \(george"):
        load_speaker_dataset(create_dataset(layout))

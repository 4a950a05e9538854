"""Loading a data set from directories: its labels, speakers, sample rate and warnings."""

import itertools
import shutil
import unicodedata

import numpy as np
import pytest
import soundfile
import soxr

from harklet import HarkletError, load_dataset, read_audio
from harklet_core.data import dataset as dataset_module
from harklet_core.data import listing


@pytest.fixture
def write_clips(tmp_path):
    """A function that writes different short noise to each relative path, and returns the root directory."""
    rng = np.random.default_rng(0)

    def write_files(*names, rate=16000):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / name, rng.normal(scale=0.1, size=rate // 10), rate)
        return tmp_path

    return write_files


def join_warnings(dataset):
    return "\n".join(diagnostic for diagnostic in dataset.notes if diagnostic.severity == "warning")


def test_directories_are_words_and_other_files_are_ignored(write_clips):
    data = write_clips("yes/a.WAV", "yes/day 2/b.flac", "zoom in/é.ogg", ".trash/a.wav", "__MACOSX/yes/a.wav")
    for other_name in ".DS_Store", "README.md", "yes/._a.wav", "yes/Thumbs.db", "yes/notes.txt":
        (data / other_name).write_text("not audio")
    dataset = load_dataset(data)
    assert [(clip.text, clip.path.name) for clip in dataset.clips] == [
        ("yes", "a.WAV"),
        ("yes", "b.flac"),
        ("zoom in", "é.ogg"),
    ]
    assert not join_warnings(dataset)


def test_variants_of_a_label_are_unified(write_clips):
    decomposed = unicodedata.normalize("NFD", "arrêt")
    dataset = load_dataset(write_clips(f"{decomposed}/a.wav", "arrêt/b.wav", "go/a.wav", "go/b.wav", "Go/c.wav"))
    assert dataset.words == ["arrêt", "go"]
    assert "Letter case and closing punctuation are ignored: read 'Go' as 'go'." in dataset.notes


def test_special_directories_hold_non_target_audio_and_noise(write_clips):
    root = write_clips(
        "d/yes/a.wav", "d/_unknown_/a.wav", "d/_silence_/a.wav", "d/_background_noise_/a.wav", "tv/x/a.wav"
    )
    dataset = load_dataset(root / "d", ignore=[root / "tv"], noise=[root / "tv/x/a.wav"])
    assert (dataset.words, len(dataset.ignore), len(dataset.noise)) == (["yes"], 3, 2)


def test_special_directory_names_ignore_case_and_separators(write_clips):
    dataset = load_dataset(
        write_clips("silence/a.wav", "_Unknown_/a.wav", "__SILENCE__/a.wav", "_Background noise/a.wav")
    )
    assert (dataset.words, len(dataset.ignore), len(dataset.noise)) == (["silence"], 2, 1)


def test_unusable_files_are_skipped_and_reported(write_clips):
    data = write_clips(*(f"yes/{n}.wav" for n in range(200)))
    (data / "yes/17.wav").write_bytes(b"")
    (data / "yes/18.wav").write_bytes((data / "yes/18.wav").read_bytes()[:900])
    (data / "yes/phone.m4a").write_bytes(b"\0\0\0\x1cftypM4A ")
    soundfile.write(data / "yes/19.wav", np.zeros(800), 16000)
    dataset = load_dataset(data)
    assert len(dataset.clips) == 197
    for expected in (
        "17.wav: the file is empty",
        "18.wav: the file is truncated",
        "19.wav: digital silence",
        "m4a: damaged",
    ):
        assert expected in join_warnings(dataset)


def test_unlabeled_recording_and_empty_directory_are_reported(write_clips):
    data = write_clips("yes/a.wav", "stray.wav")
    (data / "no").mkdir()
    warnings = join_warnings(load_dataset(data))
    assert "stray.wav" in warnings and "no holds no recordings" in warnings


def test_word_without_a_usable_clip_is_an_error(write_clips):
    data = write_clips("yes/a.wav", "no/a.wav")
    soundfile.write(data / "no/a.wav", np.zeros(800), 16000)
    with pytest.raises(HarkletError, match=r"'no'.*digital silence"):
        load_dataset(data)


@pytest.mark.parametrize(
    ("names", "data_name", "cause"),
    [
        ([], "absent", "doesn't exist"),
        (["a.wav"], ".", "subdirectory of recordings per word"),
        (["a.wav"], "a.wav", "single recording"),
        (["train/yes/a.wav", "test/yes/a.wav"], ".", "looks like a whole data set"),
        (["_unknown_/a.wav"], ".", "no words"),
        (["a\x1b[2J/a.wav"], ".", "control character"),
        (["yes/" + "d/" * 8 + "a.wav"], ".", "limit of 8 directories"),
    ],
)
def test_invalid_layout_is_an_error(write_clips, names, data_name, cause):
    with pytest.raises(HarkletError, match=cause):
        load_dataset(write_clips(*names) / data_name)


def test_symlink_loop_is_read_once(write_clips):
    data = write_clips("yes/a.wav")
    (data / "yes/again").symlink_to(data / "yes")
    assert len(load_dataset(data).clips) == 1


@pytest.mark.parametrize(("module", "limit"), [(listing, "MAX_FILES"), (dataset_module, "MAX_HOURS")])
def test_data_beyond_a_size_limit_is_rejected(write_clips, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    with pytest.raises(HarkletError, match="limit of 0"):
        load_dataset(write_clips("yes/a.wav"))


def test_duplicates_are_reported(write_clips):
    data = write_clips("yes/a.wav", "yes/b.wav", "no/c.wav")
    shutil.copy(data / "yes/a.wav", data / "yes/a copy.wav")
    shutil.copy(data / "yes/b.wav", data / "no/b.wav")
    consistent, conflicting = join_warnings(load_dataset(data)).splitlines()
    assert "a copy.wav" in consistent
    assert "different labels" in conflicting and "no/b.wav" in conflicting


@pytest.mark.parametrize(
    ("name_format", "pattern", "speakers"),
    [
        ("{speaker}_{index}.wav", None, {"ann", "bob"}),
        ("{word}_{speaker}{index}.wav", None, {None}),
        ("{digit}_{speaker}_{index}.wav", None, {None}),
        ("{count}_{word}.wav", None, {None}),
        ("0{count}_nohash_0.wav", None, {f"0{count}" for count in range(6)}),
        ("{count}_{speaker}_{index}.wav", None, {None}),
        ("{word}_{index}{count}.wav", None, {None}),
        ("{word}{count}_1.wav", None, {None}),
        ("Recording ({count}).wav", None, {None}),
        ("{digit}_{speaker}_{index}.wav", "_(.+)_", {"ann", "bob"}),
        ("{speaker}/{index}.wav", r"(\w+)/\d\.wav", {"ann", "bob"}),
    ],
)
@pytest.mark.parametrize("words", [["yes", "no"], ["jarvis"]], ids=len)
def test_speakers_are_inferred_only_from_names_that_identify_them(write_clips, words, name_format, pattern, speakers):
    utterances = list(enumerate(itertools.product(["ann", "bob"], [1, 2, 3])))
    names = [
        f"{word}/" + name_format.format(word=word, digit=digit, speaker=speaker, index=index, count=count)
        for digit, word in enumerate(words)
        for count, (speaker, index) in utterances
    ]
    dataset = load_dataset(write_clips(*names), speaker_pattern=pattern)
    assert {clip.speaker for clip in dataset.clips} == speakers
    assert ("don't identify the speakers" if None in speakers else f"Took {len(speakers)} speakers") in dataset.notes[0]


@pytest.mark.parametrize(
    ("names", "speakers"),
    [
        ("go/ann_1 go/bob_1", ["ann", "bob"]),
        ("go/ann_1 go/Ann_2 go/bob_1", ["ann", "ann", "bob"]),
        ("go/ann_1 go/bob_1 no/cy_1 no/di_1", ["ann", "bob", "cy", "di"]),
        ("hey-you/hey_you_1 hey-you/HeyYou_2", [None, None]),
    ],
)
def test_speakers_with_only_one_word_are_inferred(write_clips, names, speakers):
    dataset = load_dataset(write_clips(*(f"{name}.wav" for name in names.split())))
    assert [clip.speaker for clip in dataset.clips] == speakers


def test_misfiled_clip_does_not_turn_word_prefixes_into_speakers(write_clips):
    names = [f"{word}/{word}_{index}.wav" for word in ("yes", "no") for index in range(6)]
    assert not any(clip.speaker for clip in load_dataset(write_clips(*names, "no/yes_7.wav")).clips)


@pytest.mark.parametrize(("pattern", "cause"), [("(", "not a regular expression"), ("zzz", "matches none")])
def test_invalid_speaker_pattern_is_an_error(write_clips, pattern, cause):
    with pytest.raises(HarkletError, match=cause):
        load_dataset(write_clips("yes/a.wav"), speaker_pattern=pattern)


@pytest.mark.parametrize(
    ("original_rate", "file_rate", "expected_rate"), [(8000, 8000, 8000), (8000, 44100, 8000), (16000, 48000, 16000)]
)
def test_sample_rate_follows_the_bandwidth(example, tmp_path, original_rate, file_rate, expected_rate):
    (tmp_path / "stop").mkdir()
    for path in (example / "test/stop").iterdir():
        audio = soxr.resample(read_audio(path, original_rate) / 32768, original_rate, file_rate)
        soundfile.write(tmp_path / "stop" / f"{path.stem}.wav", audio, file_rate)
    assert load_dataset(tmp_path).rate == expected_rate


def test_minority_of_narrowband_recordings_gives_a_warning(write_clips):
    write_clips("yes/a.wav", "yes/b.wav")
    dataset = load_dataset(write_clips("no/a.wav", rate=8000))
    assert dataset.rate == 16000
    assert "nothing above 4 kHz" in join_warnings(dataset)


def test_only_recordings_in_word_directories_are_segmented(example, tmp_path):
    utterances = [np.pad(read_audio(path, 16000), 3000) for path in sorted((example / "test/stop").iterdir())]
    long_path = tmp_path / "data/stop/all.wav"
    long_path.parent.mkdir(parents=True)
    soundfile.write(long_path, np.concatenate(utterances), 16000)
    (tmp_path / "table.csv").write_text("path,text\ndata/stop/all.wav,stop stop stop stop\n")

    dataset = load_dataset(tmp_path / "data", ignore=[long_path], noise=[long_path])
    assert (len(dataset.clips), len(dataset.ignore), len(dataset.noise)) == (4, 1, 1)
    assert f"Split 1 long recording into utterances: {long_path} into 4." in dataset.notes
    assert len(load_dataset(tmp_path / "table.csv").clips) == 1
    assert len(load_dataset(tmp_path / "data", split_takes=False).clips) == 1

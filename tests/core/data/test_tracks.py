"""Long recordings with timed label files load as clips.

A label file is an Audacity label track (start, end and text on each line), a similar table, or a NIST CTM file.
"""

import numpy as np
import pytest
import soundfile

from harklet import HarkletError, load_dataset
from harklet_core.data.tracks import parse_time

RATE = 16000
TRACK = "1.000000\t1.500000\tgo left\n4.000000\t4.400000\tstop\n"
CTM = ";; aligned\nday 1 1.00 0.20 go 0.9\nday 1 1.25 0.25 left\nday A 4.0 0.4 stop\n"


@pytest.fixture
def directory(tmp_path):
    """A directory with day.wav, which has noise bursts at 1 s and 4 s that the tests label, and one at 7 s."""
    samples = np.random.default_rng(0).normal(0, 10, 12 * RATE)
    for start, end in (1, 1.5), (4, 4.4), (7, 7.6):
        samples[int(start * RATE) : int(end * RATE)] *= 300
    soundfile.write(tmp_path / "day.wav", samples.astype(np.int16), RATE)
    return tmp_path


def load_spans(data):
    """Return the text, start and end in seconds of each clip of `data`."""
    return [(clip.text, clip.span[0] / RATE, clip.span[1] / RATE) for clip in load_dataset(data, rate=RATE).clips]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("day.txt", TRACK),
        ("day.wav.txt", TRACK),
        ("day.TXT", "\ufeff" + TRACK.replace("\n", "\r\n\r\n")),
        ("day.txt", TRACK.replace(".", ",")),
        ("day.txt", TRACK.replace("\t", " ")),
        ("day.txt", "Start\tEnd\tLabel\n" + TRACK),
        ("day.txt", TRACK.replace("\n", "\n\\\t100.5\t4000.0\n")),
        ("day.txt", "".join(TRACK.splitlines(True)[::-1]) + "9\t10\t_unknown_\n"),
        ("day.txt", "Kitchen, take 2\nExported on 2026-01-09 14:02\n\n# by ear\nStart\tEnd\tLabel\n" + TRACK),
        ("day.txt", "1,1.5,go left\n4,4.4,stop\n"),
        ("day.csv", 'start,end,label\n"1,0","1,5",go left\n,,\n"4,0","4,4","stop"\n'),
        ("day.csv", "1,0;1,5;go left;;\n4;4,4;stop;;\n"),
        ("day.tsv", TRACK),
        ("day.tsv", "\tLabel\tEnd (s)\tstart_time\tnote\n1\tgo left\t1.5\t1\tok\n\tstop\t4.4\t4\t\n"),
        ("day.txt", "1.0 | 1.5 | go left\n4.0 | 4.4 | stop\n"),
        ("day.txt", "1,0 1,5 go left\n4,0 4,4 stop\n"),
        ("day.txt", "0:01\t0:01.5\tgo left\n00:04\t00:04,400\tstop\n"),
        ("day.txt", "0:00:01,0:00:01.5,go left\n00:00:04.000,00:00:04.400,stop\n"),
        ("day.txt", "0:01-0:01.5 go left\n0:04 \N{EN DASH} 0:04.4 stop\n"),
        ("day.txt", "00:00:01,000 --> 00:00:01,500 go left\n00:00:04,000 --> 00:00:04,400 stop\n"),
        ("day.txt", "1s\t1.5 s\tgo left\n4.0E+00\t\uff14.\uff14\tstop\n"),
        ("day.txt", TRACK + TRACK),
        ("day.txt", TRACK + "1.05\t1.55\tGo left\n4.2\t4.2\tstop\n"),
        ("day.txt", TRACK + "0.98\t1.2\tgo\n1.25\t1.5\tleft\n"),
        ("day.txt", TRACK + "0.5\t9\tAnn\n0\t12\t_background_noise_\n"),
        ("words.ctm", CTM),
        ("words.ctm", CTM.replace(".", ",")),
        ("words.ctm", CTM.replace(".", ",").replace(" ", ";")),
        ("words.ctm", "file,channel,start,duration,word\nday,1,1,0.5,go left\nday,1,0:04,0.4,stop,0.9\n"),
        ("words.ctm", "day 1 0:00:01 0.5 go left 0.9 lex ann\nday 1 1.5 2.5 <eps>\nday 1 0:04 0.4 stop NA\n"),
        ("words.ctm", CTM + "day 1 0.5 9 Ann\n"),
        ("words.ctm", CTM.replace("day", "day.wav")),
    ],
)
def test_label_file_format_variants_give_the_same_clips(directory, name, text):
    (directory / name).write_bytes(text.encode())
    for data in directory, directory / name, directory / "day.wav":
        assert load_spans(data) == [("go left", 1, 1.5), ("stop", 4, 4.4)]


def test_clips_have_margins_and_unlabeled_audio_is_non_target(directory):
    (directory / "day.txt").write_text(TRACK)
    dataset = load_dataset(directory, rate=RATE)
    assert [(clip.start / RATE, len(clip.samples) / RATE) for clip in dataset.clips] == [(0.7, 1.1), (3.7, 1)]
    assert [len(samples) / RATE for samples in dataset.ignore] == [7.3]


def test_point_label_is_widened_to_one_second(directory):
    (directory / "day.txt").write_text("1.25\t1.25\tgo\n")
    assert load_spans(directory) == [("go", 0.75, 1.75)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("day.txt", TRACK + "5\t6\n", "line 3: the label has no text"),
        ("day.txt", TRACK + "6\t5\tgo\n", "line 3: the label ends before it starts"),
        ("day.txt", TRACK + "go\n", "line 3: a label needs a start, an end and a word"),
        ("day.txt", "0:01 go\n0:04 stop\n", "line 1: the end must be seconds, mm:ss or hh:mm:ss, got 'go'"),
        ("day.txt", "l.0\t1.5\tgo\n" + TRACK, "line 1: the start must be .* got 'l.0'"),
        ("day.txt", "#VALUE!\t1.5\tgo\n" + TRACK, "line 1: the start must be .* got '#VALUE!'"),
        ("day.csv", "start,end,label\n1,0,1,5,go\n", "line 2: expected 3 fields .* got 5"),
        ("day.txt", "-0.5\t0.5\tgo\n" + TRACK, "line 1: the start must be .* got '-0.5'"),
        ("day.txt", TRACK + "0:65\t0:66\tgo\n", "line 3: the start must be .* got '0:65'"),
        ("day.txt", "00:00:01:12\t00:00:02:00\tgo\n", "line 1: the start must be .* got '00:00:01:12'"),
        ("day.txt", "1,0,1,5,go\n", "line 1: expected 3 fields .* got 5"),
        ("day.txt", "1.0\t1.5\tgo\tann\n", "line 1: expected 3 fields .* got 4"),
        ("day.txt", TRACK + "x" * 5000, "line 3: longer than the limit"),
        ("day.txt", "1000\t1500\tgo\n", "lasts 12.0 s, but has the label 'go' at 1000 to 1500 s .*line 1"),
        ("day.txt", TRACK + "7\t76\tgo\n", "lasts 12.0 s, but has the label 'go' at 7 to 76 s .*line 3"),
        ("day.txt", TRACK + "4.1\t4.5\tgo\n", "labels 'stop' .*line 2. and 'go' .*line 3. overlap"),
        ("day.txt", TRACK + "4.2\t4.2\tgo\n", "labels 'stop' .*line 2. and 'go' .*line 3. overlap"),
        ("day.txt", TRACK + "3\t9\tAnn\n", "labels 'Ann' .*line 3. and 'stop' .*line 2. overlap"),
        ("day.txt", TRACK + "3\t9\tAnn\n2.4\t3.2\tgo\n8.8\t9.6\tup\n", "labels 'go Ann' .* and 'stop' .* overlap"),
        ("day.txt", TRACK + "0.2\t6\tstop\n", "label 'stop' at 0.2 to 6 s .*line 3. encloses other labels"),
        ("words.ctm", CTM + "day B 4.1 0.4 go\n", "labels 'stop' .*line 4. and 'go' .*line 5. overlap"),
        ("words.ctm", "day 1.0 0.5 go\n" + CTM, "line 1: a label needs a recording, channel"),
        ("words.ctm", CTM + "day 1 7 -1 go\n", "line 5: the duration must be .* got '-1'"),
        ("night.txt", TRACK, "no recording beside it has the name night"),
        ("words.ctm", CTM + "night 1 0 1 go\n", "line 5: there is no recording named 'night'"),
    ],
)
def test_invalid_label_error_names_its_line(directory, name, text, cause):
    (directory / name).write_text(text)
    with pytest.raises(HarkletError, match=cause):
        load_dataset(directory / name)


def test_transcript_is_not_a_label_file(directory):
    (directory / "day.txt").write_text("go left and stop\n")
    with pytest.raises(HarkletError, match=r"a single recording, and day\.txt has no labels"):
        load_dataset(directory / "day.wav")


@pytest.mark.parametrize(
    ("field", "expected"),
    [("75", 75), (",5", 0.5), ("1:15", 75), ("75:00", 4500), ("1:02:03,25", 3723.25), ("1:75:00", None), ("nan", None)]
    + [(f"1{group}234{mark}5", 1234.5) for group, mark in (",.", ".,", " ,", "'.")],
)
def test_time_is_parsed_into_seconds(field, expected):
    assert parse_time(field) == expected


def test_section_label_is_reported_and_its_twelve_labels_are_the_clips(speech):
    dataset = load_dataset(speech.parent / "inputs/text/kitchen.flac")
    assert [clip.text for clip in dataset.clips] == ["yes", "stop", "left"] * 4
    assert all(len(clip.samples) < 1.5 * dataset.rate for clip in dataset.clips)
    assert any(
        "'Ann'" in message and "line 13" in message and message.severity == "warning" for message in dataset.notes
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0:00 0:03 go\n0:03 0:04 stop\n0:04 0:09 up\n", [("go", 0, 3), ("stop", 3, 4), ("up", 4, 9)]),
        ("1 1 go\n2 2 stop\n", [("go", 0.5, 1.4), ("stop", 1.6, 2.5)]),
        ("1 1 go\n1.25 1.25 left\n", [("go left", 0.5, 1.75)]),
        ("1 1.3 go\n1.25 1.5 left\n", [("go left", 1, 1.5)]),
    ],
)
def test_adjacent_labels_are_merged_only_if_they_are_words_of_one_utterance(directory, text, expected):
    (directory / "day.txt").write_text(text)
    assert load_spans(directory) == expected


def test_manifest_that_starts_with_times_is_not_a_label_file(directory):
    (directory / "day.csv").write_text("start,end,path,text\n1.0,1.5,day.wav,go\n")
    assert [(clip.text, clip.span) for clip in load_dataset(directory / "day.csv").clips] == [("go", None)]

"""Evaluation on long labelled recordings, and in simulated acoustic conditions."""

import json

import numpy as np
import pytest
import soundfile

from harklet import HarkletError, Recognizer, bench, evaluate, load_dataset, train
from harklet_trainer.options import TrainingOptions

RATE = 16000


def write_recording(directory, clips):
    """Write `clips`, one every 2 s, as day.wav in `directory`. Return each one's word, start and end in seconds."""
    samples = np.random.default_rng(0).normal(0, 3, (2 * len(clips) + 1) * RATE)
    labels = []
    for index, clip in enumerate(clips):
        active = np.flatnonzero(np.abs(clip.samples) > np.abs(clip.samples).max() / 20)
        samples[(2 * index + 1) * RATE :][: len(clip.samples)] += clip.samples
        labels.append((clip.text, 2 * index + 1 + active[0] / RATE, 2 * index + 1 + active[-1] / RATE))
    soundfile.write(directory / "day.wav", samples.astype(np.int16), RATE)
    return labels


def write_label_track(directory, labels):
    (directory / "day.txt").write_text("".join(f"{start}\t{end}\t{word}\n" for word, start, end in labels))


def test_hits_false_accepts_and_delay_match_streaming_recognition(
    example_model, example_model_file, example, cli, tmp_path, monkeypatch
):
    # The report benchmarks only the Cortex-M4 here, for speed. report/test_page.py covers all four cores.
    monkeypatch.setattr("harklet.report.page.bench", lambda model, **_: bench(model, ["m4"]))
    labels = write_recording(tmp_path, load_dataset(example / "test").clips[::2])
    samples, _ = soundfile.read(tmp_path / "day.wav", dtype="int16")
    recognizer = Recognizer(example_model)
    reported = [
        (e.word, start + 160)
        for start in range(0, len(samples), 160)
        for e in recognizer.feed(samples[start : start + 160])
    ]
    assert [word for word, _ in reported] == [word for word, *_ in labels]
    delays = [1000 * (report_time / RATE - end) for (_, report_time), (*_, end) in zip(reported, labels, strict=True)]

    # The first utterance has no label, the second a wrong one, and the third one outside the vocabulary.
    # The last label is on silence.
    write_label_track(
        tmp_path, [("stop", *labels[1][1:]), ("banana", *labels[2][1:]), *labels[3:], ("stop", 16.4, 16.9)]
    )
    metrics = json.loads(cli("eval", example_model_file, tmp_path / "day.wav", "--json").stdout)
    counts = [metrics[name]["count"] for name in ("hits", "misses", "wrong_or_extra_words", "false_accepts_per_hour")]
    assert counts == [5, 1, 1, 2] and metrics["false_accepts_per_hour"]["hours"] == pytest.approx(17 / 3600)
    assert metrics["delay_ms"]["median"] == round(np.median([delays[1], *delays[3:]]))
    assert "Delay, median" in cli("eval", example_model_file, tmp_path, "--report", tmp_path / "r.html").stdout


def test_recording_with_no_word_of_the_model_raises(example_model, example, tmp_path):
    write_recording(tmp_path, load_dataset(example / "test").clips[:1])
    write_label_track(tmp_path, [("banana", 1, 2)])
    with pytest.raises(HarkletError, match="no label in"):
        evaluate(example_model, tmp_path)


def test_labelled_recording_trains_a_model(example, tmp_path):
    write_label_track(tmp_path, write_recording(tmp_path, load_dataset(example / "train").clips[::3]))
    assert evaluate(train(tmp_path / "day.txt", TrainingOptions(effort=0.1)), example / "test").accuracy == 1


def test_word_that_needs_pauses_is_missed_when_speech_follows(model, speech, tmp_path):
    paths = sorted((speech / "commands/dev").glob("*/*"))[::20]
    (tmp_path / "clips.csv").write_text("path,text\n" + "".join(f"{path},{path.parent.name}\n" for path in paths))
    background_speech = sorted((speech / "talk/dev").iterdir())[:5]
    groups = evaluate(model, tmp_path / "clips.csv", ignore=background_speech, conditions=True).as_json()[
        "by_condition"
    ]
    hits = {name: group["hits"]["value"] for name, group in groups.items()}
    assert hits["quiet"] > 0.75 and hits["talk follows"] < hits["quiet"] - 0.2
    assert all(0.5 < hits[name] <= hits["quiet"] + 0.1 for name in ("steady noise", "music", "far", "faint", "child"))


@pytest.mark.parametrize(
    ("mistyped", "shift", "expected"),
    [("sotp", 0, "recognized as 'stop'"), ("halt", 0, "recognized as 'stop'"), ("stpo", 1, "like 'stop'")],
)
def test_mistyped_label_is_reported_with_its_line(example_model, example, tmp_path, mistyped, shift, expected):
    """A nonzero `shift`, in seconds, moves the label into a pause, where there is no event."""
    labels = write_recording(tmp_path, load_dataset(example / "test").clips[::5])
    write_label_track(tmp_path, [*labels, ("Ann", 0, 9)])
    evaluation = evaluate(example_model, tmp_path / "day.wav")
    assert evaluation.scores.overall.hits.count == 4 and not any("the model" in note for note in evaluation.notes)
    word, start, end = labels[-1]
    assert word == "stop"
    write_label_track(tmp_path, [*labels[:-1], (mistyped, start + shift, end + shift)])
    warnings = [note for note in evaluate(example_model, tmp_path / "day.wav").notes if note.severity == "warning"]
    assert any(f"'{mistyped}' ({tmp_path / 'day.txt'}, line 4) {expected}" in warning for warning in warnings), warnings

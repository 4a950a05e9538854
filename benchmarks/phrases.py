"""Measures recorded phrases through the generated C, and rewrites the tables of docs/phrases.md.

HARKLET_SPEECH=... python benchmarks/phrases.py [PART]...

It trains four models, in about eight minutes.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from doc_tables import parse_parts, update_row
from metrics import SPEECH, load_dev_recordings, load_splits, measure_false_accepts

import harklet
from harklet import Dataset, Model, Recognizer, TrainingOptions
from harklet.evaluation.phrases import PhraseScores
from harklet.evaluation.run import run_trials
from harklet_core.audio import Samples
from harklet_core.progress import ignore_progress

AN4 = SPEECH / "an4"
"""CMU's corpus of spoken letters, numbers and control words."""
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
UNSEEN_WORD = "five"
"""One model is trained on no clip that has this word."""
PROFILED_CLIP_COUNT = 5
DIGITS_PER_STRING = 4
SNRS_DB = (20, 10)
PARTS = ("an4", "an4-digits", "unrecorded", "lone-digits")


def write_loop_grammar(words: tuple[str, ...], directory: Path) -> Path:
    """Write a grammar of any sequence of `words` into `directory`, and return its path."""
    path = directory / f"{len(words)}.jsgf"
    path.write_text(f"public <number> = ({' | '.join(words)})+;", encoding="utf-8")
    return path


def build_digit_strings(dataset: Dataset) -> Dataset:
    """Return `dataset` with its clips shuffled, and concatenated in groups of DIGITS_PER_STRING of one speaker."""
    shuffled = [dataset.clips[index] for index in np.random.default_rng(0).permutation(len(dataset.clips))]
    strings = []
    for speaker in sorted({clip.speaker or "" for clip in shuffled}):
        clips = [clip for clip in shuffled if clip.speaker == speaker]
        for start in range(0, len(clips), DIGITS_PER_STRING):
            group = clips[start : start + DIGITS_PER_STRING]
            text, samples = " ".join(clip.text for clip in group), np.concatenate([clip.samples for clip in group])
            strings.append(replace(group[0], text=text, samples=samples))
    return replace(dataset, clips=strings)


def measure_task(row: str, train: Dataset, test: Dataset, options: TrainingOptions) -> Model:
    """Return a model trained on `train` with `options`, and rewrite its `row` of word errors on `test` and of cost.

    If `train` lacks UNSEEN_WORD, that word's hits are written instead of the cost.
    """
    start = time.process_time()
    model = harklet.train_model(train, options)
    cpu_seconds = time.process_time() - start
    noisy_test = replace(test, noise=list(load_dev_recordings("noise", test.rate).values()))
    scores = PhraseScores(run_trials(model, noisy_test, [], 0, SNRS_DB, ignore_progress))
    errors = scores.overall
    edits = f"{errors.substitutions} / {errors.deletions} / {errors.insertions} in {errors.words}"
    noisy_wers = [f"{scores.by_noise[snr_db].wer:.1%}" for snr_db in SNRS_DB]
    update_row("phrases.md", "Task", row, [f"{errors.wer:.1%}", edits, str(errors.sentences), *noisy_wers])
    if UNSEEN_WORD not in " ".join(train.words).split():
        miss_count = sum(count for (reference, _), count in scores.confusions.items() if reference == UNSEEN_WORD)
        total_count = sum(clip.text.split().count(UNSEEN_WORD) for clip in test.clips)
        update_row("phrases.md", "Never recorded", f"“{UNSEEN_WORD}”", [f"{total_count - miss_count} of {total_count}"])
        return model
    speech = np.concatenate([clip.samples for clip in test.clips[:: -(-len(test.clips) // PROFILED_CLIP_COUNT)]])
    cost = harklet.measure_cost(model, "m4", speech=speech)
    cells = [f"{cost.flash:,}", f"{cost.ram:,}", f"{cost.speech_per_second / 1e6:.1f} M", f"{cpu_seconds:.0f} s"]
    update_row("phrases.md", "Cost", row, cells)
    return model


def measure_rejection(row: str, model: Model, non_targets: list[Samples]) -> None:
    """Rewrite `row` with the `non_targets` that `model` accepts, and its false accepts per hour of speech and noise."""
    recognizer = Recognizer(model)
    accepted_count = sum(bool(recognizer.recognize(samples)) for samples in non_targets)
    false_accepts = [f"{measure_false_accepts(model, name):.0f}" for name in ("talk", "noise")]
    update_row("phrases.md", "Rejection", row, [f"{accepted_count} of {len(non_targets)}", *false_accepts])


def main(parts: list[str], grammar_directory: Path) -> None:
    train, dev = (harklet.load_dataset(AN4 / f"{split}.tsv") for split in ("train", "dev"))
    digits = (*DIGITS, "oh")
    digit_test = replace(dev, clips=[clip for clip in dev.clips if set(clip.text.split()).issubset(digits)])
    digit_options = TrainingOptions(lexicon=AN4 / "an4.dic", grammar=write_loop_grammar(digits, grammar_directory))
    if "an4" in parts:
        measure_task("AN4", train, dev, TrainingOptions(lexicon=AN4 / "an4.dic", lm=AN4 / "an4.lm"))
    if "an4-digits" in parts:
        non_targets = [clip.samples for clip in dev.clips if set(clip.text.split()).isdisjoint(digits)]
        measure_rejection("AN4 digits", measure_task("AN4 digits", train, digit_test, digit_options), non_targets)
    if "unrecorded" in parts:
        reduced_train = replace(train, clips=[clip for clip in train.clips if UNSEEN_WORD not in clip.text.split()])
        measure_task(f"AN4 digits, “{UNSEEN_WORD}” never recorded", reduced_train, digit_test, digit_options)
    if "lone-digits" in parts:
        train, dev = load_splits("digits")
        options = TrainingOptions(grammar=write_loop_grammar(DIGITS, grammar_directory))
        model = measure_task("Lone digits", train, build_digit_strings(dev), options)
        commands = harklet.load_dataset(SPEECH / "commands/dev", rate=dev.rate).clips
        measure_rejection("Lone digits", model, [clip.samples for clip in commands])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(parse_parts(argparse.ArgumentParser(description=__doc__), PARTS).parts, Path(directory))

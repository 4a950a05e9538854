"""Every training option, for every kind of model, takes effect, is rejected, or is reported as redundant."""

import dataclasses
import inspect
import re
from functools import cache

import numpy as np
import pytest

from harklet import Budget, Dataset, HarkletError, Recognizer, TrainingOptions, load_dataset, read_audio, train_model
from harklet_core.modelfile import compute_hash
from harklet_core.progress import ignore_progress
from harklet_trainer import pipeline
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.recipes import commands, isolated_recipe, likelihood
from harklet_trainer.recipes.phrases import inputs
from harklet_trainer.recipes.phrases import recipe as recorded_phrases
from harklet_trainer.recipes.phrases.config import PhraseConfig
from harklet_trainer.recipes.recipe import DataSubset
from harklet_trainer.recipes.speakers import recipe as speakers
from harklet_trainer.recipes.text_only import commands as text_only_commands
from harklet_trainer.recipes.text_only import phrases as text_only_phrases

RATE = 16000
OPTION_VALUES = {
    "preset": "hmm",
    "seed": 1,
    "front_end": {"pause_ms": 500},
    "states": 5,
    "gaussians": 8,
    "viterbi": True,
    "folds": 2,
    "effort": 0.01,
    "budget": Budget(flash=10**6),
    "size": "mini",
    "language": "de",
    "wake": ["on"],
    "false_accepts_per_hour": 20,
    "frozen": True,
}
KIND_SELECTORS = {"task", "say", "grammar", "lm", "lexicon"}

# E: takes effect. R: rejected. N: redundant, with a diagnostic. -: selects another kind of model.
# A mixed model is built from both text and recordings. The column `rate` is false_accepts_per_hour.
OUTCOME_MATRIX = """
                 preset seed front_end states gaussians viterbi folds effort budget size language wake rate frozen
commands           -     E       E       E        E        R      E     E      E     E      E      E    E     E
hmm                -     E       E       E        E        E      E     E      E     R      R      R    R     R
classic            -     E       E       E        E        R      E     E      E     R      R      R    R     R
speakers           R     E       R       R        E        R      E     R      E     R      R      R    R     R
whole_words        R     E       E       E        R        R      R     E      E     E      E      E    E     E
phones             R     E       E       R        R        R      R     E      E     E      E      E    E     E
custom_phones      R     E       E       R        R        R      R     E      E     E      R      E    E     E
text_only_commands R     N       E       R        R        R      R     N      E     E      E      E    E     N
mixed_commands     R     E       E       R        R        R      R     N      E     E      E      E    E     N
text_only_grammar  R     N       E       R        R        R      R     N      E     E      E      E    E     N
mixed_grammar      R     E       E       R        R        R      R     N      E     E      E      E    E     N
"""
OUTCOMES_BY_KIND = {
    kind: dict(zip(OPTION_VALUES, row, strict=True))
    for kind, *row in map(str.split, OUTCOME_MATRIX.strip().splitlines()[1:])
}
RECIPE_MODULES = {
    "commands": [commands, isolated_recipe],
    "hmm": [likelihood, isolated_recipe],
    "classic": [likelihood, isolated_recipe],
    "speakers": [speakers],
    "whole_words": [recorded_phrases, inputs],
    "phones": [recorded_phrases, inputs],
    "custom_phones": [recorded_phrases, inputs],
    "mixed_commands": [text_only_commands],
    "mixed_grammar": [text_only_phrases, inputs],
}


def select_cases(outcome):
    return [
        (kind, name) for kind, row in OUTCOMES_BY_KIND.items() for name, expected in row.items() if expected == outcome
    ]


@pytest.fixture(scope="module")
def kinds(example, tmp_path_factory):
    """For each kind of model: a data set, and the options that select the kind."""
    directory, dataset = tmp_path_factory.mktemp("kinds"), load_dataset(example / "train")
    words = dataset.words[:2]
    clips = [clip for word in words for clip in [clip for clip in dataset.clips if clip.text == word][::4][:5]]
    clips = [dataclasses.replace(clip, text=["on", "off"][words.index(clip.text)]) for clip in clips]
    recorded, empty = Dataset(RATE, clips), Dataset(RATE, [])
    files = {
        "arpabet": "on AA N\noff AO F\n",
        "custom": "on p1 p2\noff p3 p4\n",
        "grammar": "public <a> = off | go | up;",
    }
    for name, text in files.items():
        (directory / name).write_text(text)
    return {
        "commands": (recorded, {}),
        "hmm": (recorded, {"preset": "hmm"}),
        "classic": (recorded, {"preset": "classic"}),
        "speakers": (recorded, {"task": "speakers"}),
        "whole_words": (recorded, {"task": "phrases"}),
        "phones": (recorded, {"lexicon": directory / "arpabet"}),
        "custom_phones": (recorded, {"lexicon": directory / "custom"}),
        "text_only_commands": (empty, {"say": ["on", "off"]}),
        "mixed_commands": (recorded, {"say": ["on", "go"]}),
        "text_only_grammar": (empty, {"grammar": directory / "grammar"}),
        "mixed_grammar": (recorded, {"grammar": directory / "grammar"}),
    }


def test_the_matrix_covers_every_option():
    assert {field.name for field in dataclasses.fields(TrainingOptions)} == OPTION_VALUES.keys() | KIND_SELECTORS


@pytest.mark.parametrize(("kind", "name"), select_cases("R"))
def test_an_option_that_would_be_unused_is_rejected_in_one_line(kinds, kind, name):
    dataset, selectors = kinds[kind]
    with pytest.raises(HarkletError, match=name.replace("_", ".").removesuffix(".per.hour")) as error:
        train_model(dataset, TrainingOptions(**selectors, **{name: OPTION_VALUES[name]}))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(("kind", "name"), select_cases("N"))
def test_a_redundant_option_gets_a_diagnostic(kinds, kind, name):
    dataset, selectors = kinds[kind]
    recipe = pipeline.create_recipe(
        dataset, TrainingOptions(**selectors, **{name: OPTION_VALUES[name]}), ignore_progress
    )
    assert sum(text.startswith(f"--{name}") and "has no effect" in text for text in recipe.diagnostics) == 1


@pytest.mark.parametrize(("kind", "name"), [case for case in select_cases("E") if case[0].startswith("text_only")])
def test_an_accepted_option_changes_a_text_only_model(kinds, kind, name):
    dataset, selectors = kinds[kind]
    base = TrainingOptions(**selectors, size="micro", effort=0.01)
    if name == "budget":
        with pytest.raises(HarkletError, match="bytes of RAM"):
            train_model(dataset, dataclasses.replace(base, budget=Budget(ram=1, rates=(RATE,))))
    else:
        changed = dataclasses.replace(base, **{name: OPTION_VALUES[name]})
        assert compute_hash(train_model(dataset, changed)) != compute_hash(train_model(dataset, base))


@pytest.mark.parametrize("kind", RECIPE_MODULES)
def test_a_recipe_for_recordings_reads_every_option_that_it_accepts(kind):
    """A model for each matrix entry would take minutes to train, so this looks for the reads in the recipe's source."""
    source = "".join(inspect.getsource(module) for module in (pipeline, *RECIPE_MODULES[kind]))
    source = source.replace("options.pause_ms", "options.front_end").replace("options.language_tag", "options.language")
    actual = set(re.findall(r"\boptions\.(\w+)", source))
    assert {name for name, outcome in OUTCOMES_BY_KIND[kind].items() if outcome == "E"} <= actual


@pytest.fixture(scope="module")
def read_clips(speech):
    @cache
    def read(directory, count):
        paths = sorted((speech / directory).iterdir())
        return [read_audio(path, RATE) for path in paths[:: len(paths) // count][:count]]

    return read


def count_triggers(model, recordings):
    return sum(bool(Recognizer(model).recognize(samples)) for samples in recordings)


@pytest.mark.parametrize("field", ["ignore", "noise"])
@pytest.mark.parametrize("is_grammar", [False, True])
def test_recordings_to_reject_trigger_a_text_only_model_less(read_clips, tmp_path, field, is_grammar):
    (tmp_path / "words.jsgf").write_text("public <word> = yes | go | stop;")
    options = TrainingOptions(**{"grammar": tmp_path / "words.jsgf"} if is_grammar else {"say": ["yes", "go", "stop"]})
    similar_words = read_clips("commands/train/no", 80)
    before = train_model(Dataset(RATE, []), options)
    after = train_model(Dataset(RATE, [], **{field: similar_words[::2]}), options)
    assert count_triggers(after, similar_words[1::2]) < 0.6 * count_triggers(before, similar_words[1::2])
    commands = read_clips("commands/train/stop", 20)
    assert count_triggers(after, commands) >= count_triggers(before, commands) - 1
    assert any("raised the threshold of 'go'" in text for text in after.notes["warnings"])


def test_recordings_to_ignore_reduce_false_accepts_of_the_wake_word_and_of_phrases(read_clips, tmp_path):
    (tmp_path / "words.jsgf").write_text("public <word> = yes | go | stop;")
    options = TrainingOptions(grammar=tmp_path / "words.jsgf", wake=["alexis"])
    similar_wake_words, similar_commands = read_clips("wake/alexa/train/alexa", 40), read_clips("commands/train/no", 40)
    before = train_model(Dataset(RATE, []), options)
    after = train_model(Dataset(RATE, [], ignore=similar_wake_words[::2] + similar_commands[::2]), options)
    assert count_triggers(after, similar_wake_words[1::2]) < 0.7 * count_triggers(before, similar_wake_words[1::2])

    wake_word = max(similar_wake_words, key=lambda samples: get_confidence(after, samples))
    sequences = [np.r_[wake_word, samples] for samples in similar_commands[1::2]]
    counts = [
        sum(event.word == "go" for samples in sequences for event in Recognizer(model).recognize(samples))
        for model in (before, after)
    ]
    assert counts[1] < counts[0]


def get_confidence(model, samples):
    return max((event.confidence for event in Recognizer(model).recognize(samples)), default=-1)


def test_recordings_that_trigger_nothing_change_nothing_and_are_reported():
    options = TrainingOptions(say=["lights on"], size="micro")
    model = train_model(Dataset(RATE, [], ignore=[np.zeros(RATE, np.int16)]), options)
    assert model.decision == train_model(Dataset(RATE, []), options).decision
    assert any("required no higher threshold" in text for text in model.notes["warnings"])


def test_frozen_phrases_keep_the_pretrained_encoder_even_if_fine_tuning_is_preferred(kinds):
    dataset, selectors = kinds["whole_words"]
    options, rng = TrainingOptions(**selectors, frozen=True, size="micro", effort=0.01), np.random.default_rng(0)
    config = PhraseConfig(min_seconds_to_tune=0, seconds_to_prefer_tuned=0)
    phrase_inputs = inputs.prepare_phrase_inputs(dataset, options)
    recipe = recorded_phrases.PhraseRecipe(dataset, phrase_inputs, options, ignore_progress, config)
    train = DataSubset(list(range(len(recipe.clips))), BackgroundSources.from_recordings(RATE, [], [], rng))
    [candidate] = recipe.fit(train, rng)
    assert compute_hash(candidate.model.encoder) == compute_hash(load_pretrained("micro", RATE).encoder)


@pytest.mark.parametrize("kind", ["hmm", "speakers"])
def test_explicit_english_counts_as_the_default_language(kinds, kind):
    dataset, selectors = kinds[kind]
    recipe = pipeline.create_recipe(dataset, TrainingOptions(**selectors, language="en"), ignore_progress)
    assert not any("--language" in text for text in recipe.diagnostics)

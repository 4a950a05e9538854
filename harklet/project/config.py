"""The keys of harklet.toml. These classes are the source of both its validation and its JSON Schema."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from harklet_core.graph import MAX_LABEL_LENGTH
from harklet_core.semantics import MAX_NUMBER
from harklet_trainer.options import Size

Text = Annotated[str, Meta(min_length=1, max_length=2000)]
Label = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL_LENGTH)]
Texts = Text | list[Text]
Fraction = Annotated[float, Meta(ge=0, le=1)]
SlotNumber = Annotated[float, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Count = Annotated[int, Meta(ge=1, le=1 << 30)]
Thresholds = dict[str, Annotated[int, Meta(ge=-32767, le=32767)]]


def _describe_key(description: str) -> Meta:
    return Meta(description=description)


class _Table(Struct, forbid_unknown_fields=True, frozen=True):
    pass


class NumberSlotConfig(_Table, frozen=True):
    """A slot of numbers: a range from `min` to `max`, or a string of `digits`."""

    min: Annotated[SlotNumber | None, _describe_key("The smallest number.")] = None
    max: Annotated[SlotNumber | None, _describe_key("The largest number.")] = None
    step: Annotated[SlotNumber | None, _describe_key("The step between numbers, such as 5 or 0.5. Default: 1.")] = None
    digits: Annotated[
        Annotated[int, Meta(ge=1, le=9)] | None, _describe_key("Instead of a range: this number of spoken digits.")
    ] = None


class LanguageConfig(_Table, frozen=True):
    """The phrasings and recordings of one language. Paths are relative to harklet.toml."""

    wake_word: Annotated[Label | list[Label], _describe_key("Each phrase must follow this, or one of these.")] = []
    intents: Annotated[
        dict[str, Texts],
        _describe_key("Each intent's phrasings: words, (a | b), [optional], {slot}, {slot=value} and <rule>."),
    ] = {}
    slots: Annotated[
        dict[str, dict[str, Texts]], _describe_key("For each slot, the phrasings of its values in this language.")
    ] = {}
    rules: Annotated[dict[str, Texts], _describe_key("Phrasings that other phrasings include as <name>.")] = {}
    grammar: Annotated[Text | None, _describe_key("A JSGF file, instead of intents, slots and rules.")] = None
    reject: Annotated[Texts, _describe_key("Phrasings that must give no event.")] = []
    lexicon: Annotated[Text | None, _describe_key("A file of pronunciations, in ARPAbet or the IPA.")] = None
    recordings: Annotated[Text | None, _describe_key("A directory or a manifest of recordings to train on.")] = None
    thresholds: Annotated[Thresholds, _describe_key("These override the project's thresholds.")] = {}
    test_recordings: Annotated[Texts, _describe_key("Directories or manifests of recordings for harklet test.")] = []
    voices: Annotated[
        Texts, _describe_key("Piper voices for harklet test --natural, by name, such as en_US-john-medium, or by path.")
    ] = []


class BudgetConfig(_Table, frozen=True):
    """The resources that the recognizer may use. These override the board's."""

    core: Annotated[Text | None, _describe_key("m0plus, m3, m4, m33, m7, rv32imc, or a chip.")] = None
    flash: Annotated[Count | Text | None, _describe_key('The flash limit in bytes, such as 65536 or "64k".')] = None
    ram: Annotated[Count | Text | None, _describe_key("The RAM limit in bytes, including the stack.")] = None
    mhz: Annotated[
        Annotated[float, Meta(ge=0.1, le=10_000)] | None,
        _describe_key("The clock at which continuous speech must run in real time."),
    ] = None


class TrainingConfig(_Table, frozen=True):
    """The options of harklet train, for all languages."""

    size: Annotated[Size | None, _describe_key("The largest encoder to use.")] = None
    sample_rate: Annotated[Literal[8000, 16000] | None, _describe_key("The sample rate in Hz.")] = None
    false_accepts_per_hour: Annotated[
        Annotated[float, Meta(ge=0.01, le=1000)] | None,
        _describe_key("Sets the threshold for this rate in background speech. With a wake word, it is that word's."),
    ] = None
    pause_ms: Annotated[
        Annotated[int, Meta(ge=100, le=2000)] | None, _describe_key("The silence that ends a speech segment.")
    ] = None
    ignore: Annotated[Texts, _describe_key("Recordings of background speech and other audio to reject.")] = []
    noise: Annotated[Texts, _describe_key("Recordings of noise to mix into the clips.")] = []
    fine_tune: Annotated[
        bool, _describe_key("Lets training on recordings change the encoder. Only for one language.")
    ] = False
    speaker_pattern: Annotated[
        Text | None, _describe_key("A regular expression whose first group is the speaker in a file's name.")
    ] = None
    effort: Annotated[float, Meta(ge=0.01, le=20, description="A factor on the training time.")] = 1
    seed: Annotated[int, Meta(ge=0, le=1 << 32, description="The random seed.")] = 0


class ExportConfig(_Table, frozen=True):
    """The options of harklet export."""

    loadable: Annotated[bool, _describe_key("Whether the library loads packs. Several languages need it.")] = True
    teach: Annotated[bool, _describe_key("Adds enrollment on the device, for a model of recorded words.")] = False
    self_test: Annotated[
        bool | Text, _describe_key("Adds NAME_selftest(): on synthetic vowels if true, or on this recording.")
    ] = False
    limits: Annotated[dict[str, Count], _describe_key("Limits of a pack, such as states = 2000.")] = {}
    microphone_spacing_mm: Annotated[
        Annotated[float, Meta(ge=1, le=1000)] | None, _describe_key("Selects two microphones, at this distance.")
    ] = None


class VoiceTestConfig(_Table, frozen=True):
    """The options of harklet test. A limit applies to each language, and to each recorded test set."""

    min_right: Annotated[Fraction | None, _describe_key("The fraction of phrases that must be right.")] = None
    min_intent_right: Annotated[Fraction | None, _describe_key("The same, for each intent.")] = None
    max_wrong: Annotated[
        Fraction | None, _describe_key("The fraction of phrases, and of reject phrases, that may give a wrong action.")
    ] = None
    max_accepted: Annotated[
        Fraction | None, _describe_key("The fraction of hard negatives that may give an action.")
    ] = None
    max_false_accepts_per_hour: Annotated[
        Annotated[float, Meta(ge=0, le=100_000)] | None, _describe_key("The limit on the recordings of `ignore`.")
    ] = None
    ignore: Annotated[Texts, _describe_key("Recordings that must give no event.")] = []
    utterances: Annotated[
        int, Meta(ge=0, le=1000, description="Synthetic utterances of each intent. 0 tests only the recordings.")
    ] = 24


class ProjectConfig(_Table, frozen=True):
    """A Harklet project: the voice interface of one product."""

    languages: Annotated[
        dict[str, LanguageConfig], _describe_key("A table for each language, named by its tag: en, de, zh, pt-BR.")
    ]
    name: Annotated[Text, _describe_key("The prefix of every C identifier, and the export's directory.")] = "kws"
    board: Annotated[Text | None, _describe_key("A name from harklet boards, or a custom board's directory.")] = None
    output_directory: Annotated[Text, _describe_key("The directory for the models, packs and export.")] = "build"
    default_language: Annotated[
        Text | None, _describe_key("The language that is built into the export. Default: the first.")
    ] = None
    slots: Annotated[
        dict[str, NumberSlotConfig | Annotated[list[Label], Meta(min_length=1)]],
        _describe_key("Each slot: { min = 1, max = 60 }, { digits = 4 }, or a list of the names of its values."),
    ] = {}
    thresholds: Annotated[Thresholds, _describe_key("The minimum confidence of an intent. Default: 0.")] = {}
    budget: BudgetConfig = BudgetConfig()
    training: TrainingConfig = TrainingConfig()
    export: ExportConfig = ExportConfig()
    test: VoiceTestConfig = VoiceTestConfig()


def render_schema() -> bytes:
    """Return the JSON Schema of harklet.toml, as an indented JSON file."""
    schema = msgspec.json.schema(ProjectConfig)
    # Some editors ignore the siblings of a reference, so the root is not one.
    root = schema["$defs"].pop(ProjectConfig.__name__) | {"title": "harklet.toml", "$defs": schema["$defs"]}
    content = msgspec.json.encode({"$schema": "https://json-schema.org/draft/2020-12/schema", **root})
    return msgspec.json.format(content, indent=2) + b"\n"

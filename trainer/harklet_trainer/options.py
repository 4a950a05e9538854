"""The user's training options, and their validation. This module imports no training code, so it loads quickly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from harklet_core.data.labels import clean_label, normalize_label
from harklet_core.errors import HarkletError, require
from harklet_core.frontend import SAMPLE_RATES, FrontEnd
from harklet_core.graph import MAX_LABEL_LENGTH
from harklet_core.model import Task
from harklet_simulator.toolchain import find_core

Preset = Literal["default", "classic", "hmm"]
Size = Literal["large", "small", "mini", "micro"]
SIZES: tuple[Size, ...] = get_args(Size)
"""The sizes of the pretrained encoders, largest first."""
SPEAKER_GAUSSIANS = (8, 16, 32)
"""The Gaussian counts of the bundled universal background models for speaker recognition."""
DEFAULT_LANGUAGE = "en"
COMMAND_PAUSE_MS, PHRASE_PAUSE_MS = 300, 1000
"""The default silence that ends a speech segment, for commands and for phrases."""

_FRONT_END_SETTINGS = (
    "frame_ms",
    "hop_ms",
    "mels",
    "cepstra",
    "low_hz",
    "preemphasis_q5",
    "suppress_noise",
    "normalization",
    "pause_ms",
)
_PRESET_FRONT_ENDS: dict[Preset, dict[str, Any]] = {
    "hmm": {"cepstra": 13},
    "classic": {
        "frame_ms": 25,
        "hop_ms": 10,
        "mels": 40,
        "cepstra": 13,
        "suppress_noise": False,
        "normalization": "mean_variance",
    },
}
_SPEAKER_OPTIONS = ("task", "seed", "gaussians", "folds", "budget")


@dataclass(frozen=True)
class Budget:
    """The resources that the recognizer may use. A limit of None is no limit.

    core: the name of the emulated core on which they are measured.
    flash, ram: limits in bytes. RAM includes the stack.
    mhz: the clock frequency at which the recognizer must process continuous speech in real time.
    buffer_samples: the capacity of the input queue, which absorbs peaks of the load.
    rates: the allowed sample rates in Hz.

    Raises HarkletError for an unknown core, or a limit that is not positive.
    """

    core: str = "m0plus"
    flash: int | None = None
    ram: int | None = None
    mhz: float | None = None
    buffer_samples: int | None = None
    rates: tuple[int, ...] = SAMPLE_RATES

    def __post_init__(self) -> None:
        for name, limit in {"flash": self.flash, "ram": self.ram, "mhz": self.mhz}.items():
            require(limit is None or limit > 0, f"the budget's '{name}' must be above 0, got {limit}")
        find_core(self.core)

    @property
    def has_limits(self) -> bool:
        return any((self.flash, self.ram, self.mhz))


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `train` and `train_model`. The defaults suit 5 to 5,000 clips per word.

    preset: `default` is a keyword spotter of GMM-HMMs on a pretrained encoder, trained on augmented utterances.
        `hmm` is whole-word GMM-HMMs trained by maximum likelihood, and `classic` is one GMM per word.
    seed: the seed of all random numbers in training.
    front_end: `pause_ms` and, for `hmm` and `classic`, fields of FrontEnd that override the preset's.
    states: the HMM states per word, 1 to 32. By default they depend on the word's duration.
    gaussians: the maximum per state, 1 to 128, or "bic" to choose at the knee of the Bayesian information criterion.
    viterbi: train `hmm` by Viterbi training instead of Baum-Welch.
    folds: the number of cross-validation folds, 2 to 20. By default one part of the clips is held out.
    effort: a factor, 0.01 to 20, on the default preset's augmentation and training steps, and so on its run time.
    budget: the default preset selects the largest encoder that fits it. Any other model that exceeds it is an error.
    task: with `speakers`, the labels are speaker names, and the model identifies the speaker.
    lexicon, grammar, lm: files in the CMUdict, JSGF and ARPA formats. Any of them, or labels that are sentences,
        selects the task `phrases`, which recognizes connected words. There `states` applies only without a lexicon.
        With `say`, a lexicon only supplies pronunciations.
    size: the pretrained encoder. The default is `small`, or `large` for `say` and large phrase vocabularies.
    language: the language tag of `say`, the grammar and the labels. The default preset uses a label's pronunciation as
        a prior if the clips match it. None selects the locale in the grammar's header, or else English.
    wake: words to detect in continuous speech, with no pause around them. Long words are wake words by default.
        With phrases, or if it is not among the commands of `say`, a wake word must precede each command.
    false_accepts_per_hour: sets the threshold for this rate in continuous background speech, 0.01 to 1000. By default,
        wake words have at most 0.5.
    say: commands as text, which need no recordings.
    frozen: don't fine-tune the encoder, so that all such models of one size and sample rate fit one loadable engine.

    Raises HarkletError for a value that is out of range, or for options that exclude each other.
    """

    preset: Preset = "default"
    seed: int = 0
    front_end: Mapping[str, Any] = field(default_factory=dict)
    states: int | None = None
    gaussians: int | Literal["bic"] | None = None
    viterbi: bool = False
    folds: int | None = None
    effort: float = 1
    budget: Budget = field(default_factory=Budget)
    task: Task = "commands"
    lexicon: str | Path | None = None
    grammar: str | Path | None = None
    lm: str | Path | None = None
    size: Size | None = None
    language: str | None = None
    wake: Sequence[str] = ()
    false_accepts_per_hour: float | None = None
    say: Sequence[str] = ()
    frozen: bool = False

    def __post_init__(self) -> None:
        self._validate_values()
        if self.say:
            self._require_defaults(("preset", "states", "gaussians", "folds"), "text-only commands")
        if self.task == "speakers":
            self._validate_for_speakers()
        if self.wants_phrases:
            self._validate_for_phrases()
        if self.preset == "default":
            self._validate_for_pretrained_encoder()
        else:
            self._validate_for_likelihood_preset()
        self.pause_ms(COMMAND_PAUSE_MS)

    @property
    def wants_phrases(self) -> bool:
        """Whether the options alone select the task `phrases`."""
        return self.task == "phrases" or any((self.lexicon and not self.say, self.grammar, self.lm))

    @property
    def texts(self) -> list[str]:
        """The cleaned commands of `say`. Of those with the same normalized text, only the first is included."""
        texts: dict[str, str] = {}
        for text in map(clean_label, self.say):
            texts.setdefault(normalize_label(text), text)
        return list(texts.values())

    @property
    def language_tag(self) -> str:
        """`language`, or English if that is None."""
        return DEFAULT_LANGUAGE if self.language is None else self.language

    def front_end_at(self, rate: int) -> FrontEnd:
        """Return the front end of the preset `hmm` or `classic` at `rate` Hz, with the overrides of `front_end`.

        Raises HarkletError for an unknown setting or an invalid value.
        """
        for name in self.front_end:
            require(
                name in _FRONT_END_SETTINGS,
                f"the front end has no setting '{name}': choose from {', '.join(_FRONT_END_SETTINGS)}",
            )
        return _convert_setting({"sample_rate": rate, **_PRESET_FRONT_ENDS[self.preset], **self.front_end}, FrontEnd)

    def pause_ms(self, default_ms: int) -> int:
        """Return the milliseconds of silence that end a speech segment: that of `front_end`, or `default_ms`.

        Raises HarkletError unless it is 100 to 2000.
        """
        pause_ms = _convert_setting(self.front_end.get("pause_ms", default_ms), int)
        require(100 <= pause_ms <= 2000, f"'pause_ms' must be 100 to 2000 ms, got {pause_ms}")
        return pause_ms

    def _validate_values(self) -> None:
        rate = self.false_accepts_per_hour
        rules = {
            "preset": (self.preset in get_args(Preset), f"one of {', '.join(get_args(Preset))}"),
            "size": (self.size in (None, *SIZES), f"one of {', '.join(SIZES)}"),
            "task": (self.task in get_args(Task), f"one of {', '.join(get_args(Task))}"),
            "seed": (self.seed >= 0, "0 or more"),
            "states": (self.states is None or 1 <= self.states <= 32, "1 to 32"),
            "gaussians": (self.gaussians in (None, "bic", *range(1, 129)), "1 to 128, or 'bic'"),
            "folds": (self.folds is None or 2 <= self.folds <= 20, "2 to 20"),
            "effort": (0.01 <= self.effort <= 20, "0.01 to 20"),
            "false_accepts_per_hour": (rate is None or 0.01 <= rate <= 1000, "0.01 to 1000"),
            "wake": (not isinstance(self.wake, str), "a list of texts"),
            "say": (not isinstance(self.say, str), "a list of texts"),
        }
        for name, (is_valid, valid_values) in rules.items():
            require(is_valid, f"'{name}' must be {valid_values}, got {getattr(self, name)!r}")
        for name, texts in {"wake": self.wake, "say": self.say}.items():
            for text in texts:
                require(
                    0 < len(text.strip()) <= MAX_LABEL_LENGTH,
                    f"a text of '{name}' must have 1 to {MAX_LABEL_LENGTH} characters, got {len(text.strip())}",
                )

    def _validate_for_speakers(self) -> None:
        require(
            self.gaussians in (None, *SPEAKER_GAUSSIANS),
            f"for speakers, 'gaussians' must be one of {SPEAKER_GAUSSIANS}, got {self.gaussians!r}",
        )
        self._require_defaults((item.name for item in fields(self) if item.name not in _SPEAKER_OPTIONS), "speakers")

    def _validate_for_phrases(self) -> None:
        require(not (self.grammar and self.lm), f"give a grammar ({self.grammar}) or an lm ({self.lm}), not both")
        require(
            not (self.lexicon and self.states),
            f"'states' is for whole words, got {self.states} with a lexicon, where each phone has two: omit 'states'",
        )
        self._require_defaults(("preset", "gaussians", "folds"), "phrases")

    def _validate_for_pretrained_encoder(self) -> None:
        require(
            self.gaussians != "bic", "gaussians='bic' needs maximum-likelihood training: use the preset hmm or classic"
        )
        for name in self.front_end:
            require(
                name == "pause_ms", f"a pretrained encoder fixes '{name}': to set it, use the preset hmm or classic"
            )

    def _validate_for_likelihood_preset(self) -> None:
        preset = f"the preset {self.preset}"
        require(self.size is None, f"{preset} has no pretrained encoder, and so no 'size', got {self.size!r}")
        require(not self.frozen, f"{preset} has no pretrained encoder: omit 'frozen'")
        require(not self.wake, f"{preset} needs a pause around every word, so it has no wake words, got {self.wake!r}")
        require(
            self.false_accepts_per_hour is None,
            f"{preset} doesn't support 'false_accepts_per_hour', got {self.false_accepts_per_hour}: use eval --ignore",
        )
        self.front_end_at(FrontEnd.sample_rate)

    def _require_defaults(self, names: Iterable[str], model_kind: str) -> None:
        for name in names:
            require(
                not is_option_set(self, name),
                f"'{name}' doesn't apply to {model_kind}, got {getattr(self, name)!r}: omit it",
            )


def is_option_set(options: TrainingOptions, name: str) -> bool:
    """Return whether the field `name` of `options` differs from its default. English is the default language."""
    if name == "language":
        return options.language_tag != DEFAULT_LANGUAGE
    return bool(getattr(options, name) != getattr(TrainingOptions(), name))


def _convert_setting[Value](value: object, value_type: type[Value]) -> Value:
    try:
        return msgspec.convert(value, value_type, strict=False)
    except msgspec.ValidationError as error:
        raise HarkletError(f"invalid 'front_end' setting: {error}") from error

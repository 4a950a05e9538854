"""Checks that no training option is silently unused.

`TrainingOptions` rejects the combinations that the options alone reveal. The checks here depend on the kind of model,
which follows from the data set and the grammar too.
"""

from dataclasses import dataclass

from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import require
from harklet_trainer.options import TrainingOptions, is_option_set


@dataclass(frozen=True)
class ModelKind:
    """The properties of a model that determine which options its recipe reads.

    is_text_only: the model is compiled from pronunciations, with no gradient descent.
    has_recordings: the data set holds clips of the vocabulary.
    uses_phones: its states are those of phones, and not of whole words.
    has_custom_phones: those phones are named by a lexicon, and are not the encoder's.
    """

    is_text_only: bool = False
    has_recordings: bool = True
    uses_phones: bool = False
    has_custom_phones: bool = False


def check_option_usage(options: TrainingOptions, kind: ModelKind) -> list[Diagnostic]:
    """Return a diagnostic for each of `effort`, `seed` and `frozen` that is set but redundant for this `kind` of model.

    The model satisfies those `options` with or without them. Raises HarkletError for any other option that is
    set and would have no effect.
    """
    has_alignment = options.preset == "hmm" if options.states is None else options.states > 1
    reads_language = options.grammar or options.wake or options.false_accepts_per_hour or not kind.has_custom_phones
    requirements = {
        "viterbi": (options.preset != "default" and has_alignment, "--preset hmm or classic, with 2 or more --states"),
        "states": (not kind.uses_phones, "a model of whole recorded words, but this one is built from phones"),
        "language": (
            options.preset == "default" and reads_language,
            "the default preset and, with a lexicon of custom phones, a --grammar or a --wake word",
        ),
    }
    for name, (is_used, requirement) in requirements.items():
        require(is_used or not is_option_set(options, name), f"{_format_option(options, name)} requires {requirement}")

    reasons = {"frozen": "a text-only model's encoder is never tuned"} if kind.is_text_only else {}
    if kind.is_text_only and not options.false_accepts_per_hour:
        reasons["effort"] = "in a text-only model it scales only the calibration of --false-accepts-per-hour"
        if not kind.has_recordings:
            reasons["seed"] = "without recordings or --false-accepts-per-hour, training draws no random numbers"
    return [
        Diagnostic(f"{_format_option(options, name)} has no effect: {reason}.")
        for name, reason in reasons.items()
        if is_option_set(options, name)
    ]


def _format_option(options: TrainingOptions, name: str) -> str:
    value = getattr(options, name)
    return f"--{name}" if value is True else f"--{name} {value}"

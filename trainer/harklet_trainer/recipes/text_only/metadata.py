"""The training metadata that a text-only model stores in `Model.notes`."""

from collections.abc import Mapping, Sequence
from typing import Any

from harklet_trainer.options import TrainingOptions
from harklet_trainer.text.g2p import IpaPronunciation


def build_metadata(
    size: str, pronunciations: Mapping[str, Sequence[IpaPronunciation]], rate: float | None, options: TrainingOptions
) -> dict[str, Any]:
    """Return the entries for the encoder's `size`, the words' `pronunciations`, and the expected false accepts.

    `rate` is per hour, or None if it is unknown. Its stored source is synthetic speech if `options` requested it, and
    otherwise the fit on other words from which the default thresholds come.
    """
    source = "made-up talk" if options.false_accepts_per_hour else "other words"
    return {
        "encoder": {"size": size, "tuned": False},
        "pronunciations": {word: list(map(str, ipa)) for word, ipa in pronunciations.items() if ipa},
        "false_accepts": {"on": source, "per_hour": rate},
    }

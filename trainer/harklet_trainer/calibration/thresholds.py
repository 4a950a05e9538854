"""Default thresholds for spotted words that have no recordings.

A threshold follows from the word's state count, by a fit to real speech. Decoding synthetic speech predicts a single
word's false accepts no better.

A chain is the left-to-right HMM of one pronunciation. A wake word is detected within continuous speech, and a
pause-delimited word only between pauses. A score counts SCORE_UNIT to a nat.
"""

import math
from collections.abc import Sequence

from harklet_core.graph import Chain
from harklet_core.head import SCORE_UNIT
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.trials import compute_confidence_scale
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.text.word_frequencies import load_word_frequencies

SPOTTER_SCALE_Q8 = compute_confidence_scale(CALIBRATION_CONFIG.typical_margin_nats * SCORE_UNIT)
"""The confidence scale of text-only commands, and of a wake word before phrases."""


def compute_score_scale(pretrained: PretrainedEncoder, language: str) -> float:
    """Return the factor, at most 1, by which the encoder `pretrained` and the tag `language` lower all scores.

    It is 1 for the `large` encoder in a well-covered language, to which the configured thresholds apply.
    """
    encoder_scale = dict(CALIBRATION_CONFIG.score_scales)[pretrained.encoder.feature_count]
    return encoder_scale * compute_language_scale(pretrained, language)


def compute_language_scale(pretrained: PretrainedEncoder, language: str) -> float:
    """Return the part of `compute_score_scale` that depends on the tag `language`."""
    is_well_covered = load_word_frequencies().has_language(pretrained.get_language_id(language))
    return 1 if is_well_covered else CALIBRATION_CONFIG.rare_language_scale


def compute_default_thresholds(chains: Sequence[Chain], score_scale: float) -> tuple[dict[int, int], dict[int, float]]:
    """Return the thresholds of the words of `chains` and their expected false accepts per hour, both by word ID.

    A word's shortest pronunciation sets its threshold. `score_scale` comes from `compute_score_scale`.
    """
    config = CALIBRATION_CONFIG
    wake_words = {chain.word for chain in chains if not chain.trailing_silence}
    wake_word_rate = max(config.wake_rate / max(1, len(wake_words)), config.min_rate_per_wake_word)
    rate_nats = config.wake_nats_per_log_rate * math.log(config.wake_rate / wake_word_rate)
    thresholds: dict[int, int] = {}
    for chain in sorted(chains, key=lambda chain: -len(chain.states)):
        wake_nats = config.wake_base_nats + config.wake_nats_per_state * len(chain.states) + rate_nats
        nats = wake_nats if chain.word in wake_words else config.pause_delimited_nats
        thresholds[chain.word] = round(score_scale * max(SCORE_UNIT * nats, compute_min_threshold(chain)))
    rates = {
        word_id: wake_word_rate if word_id in wake_words else config.pause_delimited_rate for word_id in thresholds
    }
    return thresholds, rates


def compute_min_threshold(chain: Chain) -> int:
    """Return the lowest threshold, as a score, that rejects an utterance of only half of the word of `chain`."""
    speech_state_count = len(chain.states) - chain.leading_silence - chain.trailing_silence
    return round(SCORE_UNIT * CALIBRATION_CONFIG.min_nats_per_state * speech_state_count)

"""Upper bounds on the stack usage of an engine, computed from its configuration with no compiler.

A bound is the largest call chain's local arrays plus an allowance for its frames. The allowances were fitted by hand
to the `-fstack-usage` output of gcc 12.2 and clang 22 for Cortex-M and RV32IMC. No script refits them, but
tests/firmware/test_builds.py fails if the firmware exceeds them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from harklet_codegen.config import round_up
from harklet_core.graph import ENROLLED_WORD_STATES

FRAME_BYTES = 448
"""Saved registers, spills and small locals on any call chain, with the frame of kws_selftest or kws_queue_feed."""
STEREO_FRAME_BYTES, PHRASE_FRAME_BYTES, ENROLLMENT_FRAME_BYTES = 320, 384, 256
"""What each of these features adds to its call chain."""
UNOPTIMIZED_BYTES, UNOPTIMIZED_STEREO_BYTES = 512, 768
"""What -O0 adds, where each inlined primitive has its own locals, and what it adds to that for two microphones."""
BOUND_STEP_BYTES = 64
"""The bound is rounded up to a multiple of this."""


@dataclass(frozen=True)
class StackBound:
    """The maximum stack usage of a call into the library, in bytes, excluding the application's callbacks."""

    optimized: int
    unoptimized: int


def compute_stack_bound(config: Mapping[str, int]) -> StackBound:
    """Return the stack bound of the engine whose macros have the values `config`, from `build_config`."""
    features = 2 * config["KWS_LAYER_WIDTH"]  # decode_frame: features
    scores = 2 * config["KWS_MAX_MIXTURES"]  # kws_scorer_t: scores_q5, and kws_pack_writer_t: mixture_map
    front_end = (
        4 * config["KWS_FFT_SIZE"]  # compute_log_mel_bands: work
        + 4 * config["KWS_FOLDED_MELS"]  # apply_dct: folded_q8
        + config["KWS_STEREO"] * (4 * config["KWS_FFT_BINS"] + STEREO_FRAME_BYTES)  # array_compute_powers: first
    )
    encoder = (
        config["KWS_HAS_FILTERS"] * 2 * config["KWS_LAYER_WIDTH"]  # encoder_run_step: filtered
        + 8 * config["KWS_LAYER_INPUTS"]  # kws_inputs_t: terms
    )
    event = 4 * config["KWS_MAX_SLOTS"] + config["KWS_MAX_TAGS"] // 8  # kws_event_t: slots, tags
    # The rows and direction of enrollment.c. At -O3, gcc inlines it into a caller of the search.
    enrollment = (ENROLLED_WORD_STATES + 2) * config["KWS_PADDED_FEATURES"] + ENROLLMENT_FRAME_BYTES
    search = (
        scores
        + (1 + config["KWS_HAS_VARIANCES"]) * 4 * config["KWS_PADDED_FEATURES"]  # kws_scorer_t: features, squares
        + config["KWS_HAS_PHRASES"] * (2 * config["KWS_MAX_NODES"] + 2 * event + PHRASE_FRAME_BYTES)  # best_chains
        + config["KWS_HAS_ENROLLMENT"] * enrollment
    )
    optimized = round_up(FRAME_BYTES + max(front_end, features + max(encoder, search)), BOUND_STEP_BYTES)
    return StackBound(optimized, optimized + UNOPTIMIZED_BYTES + config["KWS_STEREO"] * UNOPTIMIZED_STEREO_BYTES)

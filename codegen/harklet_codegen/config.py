"""An engine's compile-time configuration: its capacity for vocabularies, and the macros of the firmware's config.h.

The engine is the recognizer's C code. A loadable one also accepts packs, which are vocabularies in binary, at run time.
Its limits count chains (the left-to-right HMM of one pronunciation), records (backtrace entries of the beam search),
slots (named values of a phrase), gate states (those of the wake-word detector before a phrase) and steps (outputs of
the encoder). `model.head` is the set of GMMs.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from math import ceil
from typing import Any

from harklet_codegen.tables import build_front_end_tables
from harklet_core.decision import MAX_RECORDS, MAX_STEPS
from harklet_core.encoder import FILTER_TAPS, INPUT_BLOCK_SIZE, Encoder, Layer
from harklet_core.errors import require
from harklet_core.gate import MAX_GATE_STATES
from harklet_core.graph import LOG_ZERO, MAX_SILENCE_STATES, MAX_STATES, MAX_TAGS
from harklet_core.model import MAX_WORDS, Model
from harklet_core.modelfile import compute_hash
from harklet_core.semantics import MAX_SLOTS

ROWS_PER_TILE = 4
"""The rows of a layer that the C computes at a time."""
SHARED_BUILD_STATES = 2048
"""The minimum state capacity of the host's engine, which all models of one encoder shape share."""
SPARE_WORDS, STATES_PER_WORD = 16, 16
"""The words that a loadable engine adds to its model's by default, and the states that it reserves for each."""
DEFAULT_SLOTS, DEFAULT_GATE_STATES = 8, 48
"""A loadable engine's default capacities for slots and for wake-word states, unless its model needs more."""
SHARED_MIXTURES = 2
"""The background and silence mixtures, which are reserved in addition to one mixture per state."""
DEFAULT_TAGS = 31
"""The maximum count of tags that fits the first 32-bit word of an event's `tags`, and so costs no memory."""
LIMIT_MAXIMA = {
    "words": MAX_WORDS,
    "states": MAX_STATES,
    "mixtures": MAX_STATES + SHARED_MIXTURES,
    "chains": MAX_STATES,
    "nodes": MAX_STATES,
    "records": MAX_RECORDS,
    "tags": MAX_TAGS,
    "slots": MAX_SLOTS,
    "gate_states": MAX_GATE_STATES,
    "stored_steps": MAX_STEPS,
}
"""The highest valid value of each limit of an engine. The limit `name` is the macro KWS_MAX_<NAME>."""


@dataclass(frozen=True)
class Loadable:
    """Options for an engine that loads packs of up to `words` words and `states` states.

    By default that is 16 more words than the model has, and 16 more states for each. The other limits follow from the
    states, unless `limits` sets them by name, as in {"records": 400}. An engine that `teaches` also enrolls words.
    """

    words: int | None = None
    states: int | None = None
    teaches: bool = False
    limits: Mapping[str, int] = field(default_factory=dict, hash=False)

    def describe(self, model: Model) -> str:
        """Return which packs such an engine for `model` loads, as "of up to N words and N states, for encoder HASH"."""
        capacity = EngineCapacity.from_export_options(model, self)
        size = f"{capacity.max_words:,} words and {capacity.max_states:,} states"
        return f"of up to {size}, for encoder {compute_hash(model.encoder)}"


def get_limits(macros: Mapping[str, int]) -> dict[str, int]:
    """Return the limits that apply to an engine, by name. `macros` has its config.h, without the prefix KWS_."""
    required_stages = {"nodes": "HAS_NODES", "stored_steps": "STORES_SPEECH"}
    required_stages |= dict.fromkeys(("records", "tags", "slots", "gate_states"), "HAS_PHRASES")
    return {
        name: macros.get(f"MAX_{name.upper()}", 0)
        for name in LIMIT_MAXIMA
        if name not in required_stages or macros.get(required_stages[name])
    }


def get_model_limits(model: Model) -> dict[str, int]:
    """Return the limits that apply to an engine for `model`, each at the value that the model itself needs."""
    config = build_config(model.encoder, EngineCapacity.from_model(model))
    return get_limits({name.removeprefix("KWS_"): value for name, value in config.items()})


def _collect_requested_limits(model: Model, loadable: Loadable) -> dict[str, int]:
    """Return the limits that `loadable` sets. Raises HarkletError for one that is unknown, repeated or out of range."""
    minima, requested = get_model_limits(model), dict(loadable.limits)
    for name, count in ("words", loadable.words), ("states", loadable.states):
        if count is not None:
            require(
                requested.setdefault(name, count) == count, f"the limit {name} is both {count} and {requested[name]}"
            )
    for name, count in requested.items():
        require(name in minima, f"the limits of this kind of model are {', '.join(minima)}, got {name!r}")
        require(
            minima[name] <= count <= LIMIT_MAXIMA[name],
            f"the limit {name} must be from this model's {minima[name]:,} to {LIMIT_MAXIMA[name]:,}, got {count:,}",
        )
    return requested


@dataclass(frozen=True)
class EngineCapacity:
    """The optional stages and the array sizes of an engine, which bound the vocabularies that it can use.

    Each field is the macro KWS_<FIELD> of the firmware's config.h, which describes it.
    """

    has_variances: bool
    has_cohort: bool
    has_spotting: bool
    has_joins: bool
    has_utterances: bool
    has_phrases: bool
    max_words: int
    max_tags: int
    max_mixtures: int
    max_states: int
    max_chains: int
    max_nodes: int
    max_records: int
    max_stored_steps: int
    loadable: bool = False
    has_enrollment: bool = False
    has_worst_word_weight: bool = False
    has_semantics: bool = False
    has_gate: bool = False
    max_slots: int = 1
    max_gate_states: int = 1
    has_narrow_tokens: bool = False
    skips_frames: bool = False

    @classmethod
    def from_model(cls, model: Model) -> EngineCapacity:
        """Return the smallest capacity that fits `model`."""
        graph, decision = model.graph, model.decision
        return cls(
            has_variances=model.head.quadratic is not None,
            has_cohort=model.head.cohort,
            has_spotting=decision.kind == "spot",
            has_joins=decision.kind == "spot" and model.join_steps > 0,
            has_utterances=decision.kind == "utterance",
            has_phrases=decision.kind == "phrase",
            max_words=len(model.words),
            max_tags=len(graph.tags),
            max_mixtures=len(model.head),
            max_states=max(1, len(graph.states)),
            max_chains=max(1, len(graph.chains)),
            max_nodes=graph.node_count,
            max_records=decision.beam.max_records if decision.beam else 1,
            max_stored_steps=1 if model.front_end.normalization == "level" else decision.max_steps,
            has_worst_word_weight=decision.worst_word_weight > 0,
            has_semantics=model.meanings is not None,
            has_gate=model.gate is not None,
            max_slots=max(1, len(model.meanings.slots) if model.meanings else 0),
            max_gate_states=len(model.gate.graph.states) if model.gate else 1,
            has_narrow_tokens=_fits_narrow_tokens(model),
            skips_frames=decision.skips_frames,
        )

    @classmethod
    def from_export_options(cls, model: Model, loadable: Loadable | None) -> EngineCapacity:
        """Return the capacity of an export of `model`, which is the model's minimum if `loadable` is None.

        A loadable engine accepts any vocabulary of the model's kind. The limits that `loadable` doesn't set grow in
        proportion to the states. Raises HarkletError for an invalid limit, or if `loadable.teaches` is set for a model
        that can't enroll words.
        """
        minimum = cls.from_model(model)
        if not loadable:
            return minimum
        if loadable.teaches:
            model.require_teachable()
        requested = _collect_requested_limits(model, loadable)
        word_count = requested.get("words", min(minimum.max_words + SPARE_WORDS, MAX_WORDS))
        added_states = STATES_PER_WORD * (word_count - minimum.max_words)
        state_count = requested.get("states", min(minimum.max_states + added_states, MAX_STATES))

        def scale_with_states(count: int, max_count: int) -> int:
            return max(count, min(ceil(count * state_count / minimum.max_states), max_count))

        is_spotter, has_phrases = minimum.has_spotting, minimum.has_phrases
        default = replace(
            minimum,
            loadable=True,
            has_narrow_tokens=False,
            skips_frames=model.encoder.can_skip_frames,
            has_enrollment=loadable.teaches,
            has_joins=is_spotter,
            max_words=word_count,
            max_states=state_count,
            max_mixtures=max(minimum.max_mixtures, state_count + SHARED_MIXTURES),
            max_chains=state_count if is_spotter else scale_with_states(minimum.max_chains, state_count),
            max_nodes=minimum.max_nodes if is_spotter else scale_with_states(minimum.max_nodes, state_count),
            max_records=scale_with_states(minimum.max_records, MAX_RECORDS) if has_phrases else 1,
            max_tags=max(DEFAULT_TAGS, scale_with_states(minimum.max_tags, MAX_TAGS)) if has_phrases else 0,
            has_worst_word_weight=has_phrases,
            has_semantics=has_phrases,
            has_gate=has_phrases,
            max_slots=max(minimum.max_slots, DEFAULT_SLOTS),
            max_gate_states=max(minimum.max_gate_states, DEFAULT_GATE_STATES),
        )
        overrides: dict[str, Any] = {f"max_{name}": count for name, count in requested.items()}
        return replace(default, **overrides)

    @classmethod
    def from_model_for_shared_build(cls, model: Model, has_enrollment: bool = False) -> EngineCapacity:
        """Return a capacity for the host's engine that fits `model`, and that enrolls words if `has_enrollment` is set.

        It is the same for all but very large vocabularies, so that they share one compiled library.
        """
        minimum = cls.from_model(model)
        required_size = max(
            minimum.max_mixtures, minimum.max_states + has_enrollment * STATES_PER_WORD, 4 * minimum.max_nodes
        )
        size = SHARED_BUILD_STATES
        while size < required_size:
            size *= 4
        return cls(
            has_variances=True,
            has_cohort=True,
            has_spotting=True,
            has_joins=True,
            has_utterances=True,
            has_phrases=True,
            max_words=MAX_WORDS,
            max_tags=MAX_TAGS,
            max_mixtures=size,
            max_states=size,
            max_chains=size,
            max_nodes=size // 4,
            max_records=MAX_RECORDS,
            max_stored_steps=minimum.max_stored_steps,
            loadable=has_enrollment,
            has_enrollment=has_enrollment,
            has_worst_word_weight=True,
            has_semantics=True,
            has_gate=True,
            max_slots=MAX_SLOTS,
            max_gate_states=MAX_GATE_STATES,
            skips_frames=model.encoder.can_skip_frames,
        )


def _fits_narrow_tokens(model: Model) -> bool:
    """Return whether `model` is a spotter whose path scores always fit 16 bits, and whose path ages fit 8 bits."""
    decision, states, chains = model.decision, model.graph.states, model.graph.chains
    is_pruned_spotter = decision.kind == "spot" and decision.pruning_threshold and chains
    if not is_pruned_spotter or decision.max_steps + MAX_SILENCE_STATES > 255:
        return False
    transition_weights = [weight for state in states for weight in (state.self_loop, state.forward, state.skip)]
    chain_weights = [chain.weight for chain in chains]
    max_score = decision.max_steps * model.head.ceiling - min(state.forward for state in states)
    return max(transition_weights + chain_weights) <= 0 and min(chain_weights) > LOG_ZERO and max_score <= 32767


def round_up(count: int, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `count`."""
    return -(-count // multiple) * multiple


def build_config(encoder: Encoder, capacity: EngineCapacity) -> dict[str, int]:
    """Return the value of every macro of config.h by name, for the shape of `encoder` and for `capacity`.

    The result doesn't depend on the encoder's weights.
    """
    front_end, trackers, layers = encoder.front_end, encoder.front_end.trackers, encoder.layers
    tables = build_front_end_tables(front_end)
    input_counts = [round_up(layer.affine.input_count, INPUT_BLOCK_SIZE) for layer in layers]
    row_counts = [round_up(layer.affine.row_count, ROWS_PER_TILE) for layer in layers]
    # Each row has one byte per input, and a constant of four bytes.
    weight_bytes = sum(rows * (inputs + 4) for rows, inputs in zip(row_counts, input_counts, strict=True))
    values = {
        "sample_rate": front_end.sample_rate,
        "frame": front_end.frame_length,
        "hop": front_end.hop_length,
        "split_band": front_end.split_band,
        "upper_band": front_end.has_upper_band,
        "window": front_end.window_length,
        "preemphasis_q5": front_end.preemphasis_q5,
        "fft_size": front_end.fft_size,
        "fft_bins": front_end.bin_count,
        "fft_group": tables.group_size,
        "mels": front_end.mels,
        "mel_bins": len(tables.mel_slopes_q8),
        "folded_mels": tables.cosines_q14.shape[1],
        "suppress_noise": front_end.suppress_noise,
        "cepstra": front_end.cepstra,
        "lead_in": front_end.lead_in,
        "frame_width": front_end.feature_count,
        "stores_speech": front_end.normalization != "level",
        "normalize_variance": front_end.normalization == "mean_variance",
        "microphones": front_end.microphone_count,
        "stereo": bool(front_end.array),
        "mvdr": bool(front_end.array and front_end.array.is_mvdr),
        "phase_slope_q20": tables.phase_slope_q20,
        "block_length": trackers.block_length,
        "min_level_q8": trackers.min_level_q8,
        "start_level_q8": trackers.start_level_q8,
        "min_margin_q8": trackers.min_margin_q8,
        "margin_limit_q8": trackers.max_margin_q8,
        "echo_range_q8": trackers.echo_range_q8,
        "floor_rise_q8": trackers.floor_rise_q8,
        "floor_change_q8": trackers.floor_change_q8,
        "onset_rise_q8": trackers.onset_rise_q8,
        "unskipped_frames": trackers.word_frames,
        "noisy_level_q8": trackers.noisy_level_q8,
        "noise_timeout_frames": trackers.noise_timeout_frames,
        "start_hangover": trackers.hangover_at_start,
        "noise_start_q8": trackers.noise_start_q8,
        "noise_rise_q8": trackers.noise_rise_q8,
        "peak_decay_q5": trackers.peak_decay_q5,
        "onset_q5": trackers.onset_q5,
        "level_range_q5": trackers.level_range_q5,
        "trim_range_q5": trackers.trim_range_q5,
        "stride": encoder.stride,
        "lag": encoder.lag,
        "layers": len(layers),
        "layer_width": max(row_counts),
        "layer_inputs": max(input_counts),
        "history": sum(map(_count_history_values, layers)),
        "weight_words": weight_bytes // 4,
        "has_relu": any(layer.rectify for layer in layers),
        "has_filters": any(layer.filters for layer in layers),
        "filter_count": sum(layer.input_width for layer in layers if layer.filters),
        "unit_length": encoder.unit_length,
        "features": encoder.feature_count,
        "padded_features": round_up(encoder.feature_count, INPUT_BLOCK_SIZE),
        "has_nodes": capacity.has_utterances or capacity.has_phrases,
        **asdict(capacity),
    }
    return {f"KWS_{name.upper()}": int(value) for name, value in values.items()}


def _count_history_values(layer: Layer) -> int:
    """Return the length of the input history that the C keeps for `layer`, in 16-bit values."""
    if layer.filters:
        return (FILTER_TAPS - 1) * layer.input_width
    return round_up(layer.affine.input_count, INPUT_BLOCK_SIZE)

"""Untrained models with random parameters, and signals that drive the engine's arithmetic to its limits.

The head is a model's set of GMMs, and a chain is the left-to-right HMM of one pronunciation. A gate is the wake-word
detector that precedes a phrase search. A step is one encoder output, and a slot is a named value of a phrase.
"""

from dataclasses import replace

import numpy as np

from harklet_core.affine import MAX_BIAS, Affine
from harklet_core.decision import MAX_PRUNING_THRESHOLD, Beam, Decision
from harklet_core.encoder import FILTER_TAPS, Encoder, Layer, TemporalFilters
from harklet_core.frontend import FrontEnd
from harklet_core.gate import Gate
from harklet_core.graph import LOG_ZERO, MAX_SILENCE_STATES, NO_WORD, Chain, EpsilonArc, Graph, State
from harklet_core.head import MAX_SCORE, Head
from harklet_core.model import Model
from harklet_core.semantics import FIRST_TEXT, MAX_SLOTS, SemanticAction, Semantics

CLASSIC_SETTINGS = {"frame_ms": 25, "hop_ms": 10, "mels": 40, "cepstra": 13, "suppress_noise": False}
SPLIT_BAND_SETTINGS = {"mels": 20, "cepstra": 14, "split_band": True}
DECISION_KINDS = ("spot", "utterance", "phrase")


def draw_affine(rng, row_count, input_count, shift):
    weights, biases = rng.integers(-127, 128, (row_count, input_count)), rng.integers(-9999, 9999, row_count)
    return Affine(weights, biases, np.full(row_count, shift))


def draw_filters(rng, channel_count):
    weights, biases = rng.integers(-127, 128, (channel_count, FILTER_TAPS)), rng.integers(-99, 99, channel_count)
    return TemporalFilters(weights, biases, np.full(channel_count, 7))


def raise_thresholds(model, offset=1):
    """Return `model` with `offset` added to every word's threshold."""
    thresholds = tuple(threshold + offset for threshold in model.decision.thresholds)
    return replace(model, decision=replace(model.decision, thresholds=thresholds))


def replace_front_end(model, **settings):
    """Return `model` with these fields of its front end replaced."""
    return replace(model, encoder=replace(model.encoder, front_end=replace(model.front_end, **settings)))


def build_spotter(word_count=8, sample_rate=16000):
    """Return a keyword spotter of a typical size. Its shape does not depend on the trainer's defaults."""
    rng = np.random.default_rng(0)
    shapes = [(64, 96, 8, 6, True), (48, 192, 10, 3, True), (24, 144, 10, 3, False)]
    layers = tuple(
        Layer(draw_affine(rng, row_count, input_count, shift), taps, rectify)
        for row_count, input_count, shift, taps, rectify in shapes
    )
    front_end = FrontEnd(sample_rate, frame_ms=30, hop_ms=20, mels=28, cepstra=15, suppress_noise=True, lead_in=True)
    return _add_spotting_head(Encoder(front_end, layers, stride=2, lag=3), rng, word_count)


def build_depthwise_spotter(word_count=8, sample_rate=16000, seed=0):
    """Return a keyword spotter with a split band, residual depthwise layers, and features of unit length."""
    rng = np.random.default_rng(seed)
    first, last = Layer(draw_affine(rng, 48, 64, 9), 4, False), Layer(draw_affine(rng, 32, 48, 9), 1, False)
    blocks = [Layer(draw_affine(rng, 48, 48, 9), FILTER_TAPS, False, draw_filters(rng, 48), True) for _ in range(3)]
    front_end = FrontEnd(sample_rate, **SPLIT_BAND_SETTINGS, lead_in=True)
    return _add_spotting_head(Encoder(front_end, (first, *blocks, last), 2, lag=3, unit_length=True), rng, word_count)


def _add_spotting_head(encoder, rng, word_count):
    silence, chains = (State(1, LOG_ZERO, 0),), []
    for word_id in range(word_count):
        states = tuple(State(2 + 6 * word_id + index, 0, 0) for index in range(6))
        chains.append(Chain(0, 1, word_id, 0, 2 * silence + states + 3 * silence, 2, 3))
    sizes = np.array([12, 2] + [1] * 6 * word_count)
    head = Head(sizes, draw_affine(rng, 14 + 6 * word_count, encoder.feature_count, 10))
    decision = Decision("spot", (0,) * word_count, 60, short_words=True)
    return Model("commands", tuple(map(str, range(word_count))), encoder, head, Graph(tuple(chains)), decision)


def build_minimal_model(front_end, max_steps=50):
    """Return an utterance classifier on `front_end`, with two words of one small GMM each."""
    rng = np.random.default_rng(0)
    identity = Affine(np.eye(4, front_end.feature_count, dtype=np.int64), np.zeros(4, int), np.zeros(4, int))
    head = Head(np.full(3, 2), draw_affine(rng, 6, 4, 9), draw_affine(rng, 6, 4, 11))
    graph = Graph(tuple(Chain(0, 1, word_id, 0, (State(word_id + 1, 0, 0),)) for word_id in range(2)))
    encoder, decision = Encoder(front_end, (Layer(identity, 1, False),)), Decision("utterance", (0, 0), max_steps)
    return Model("commands", ("a", "b"), encoder, head, graph, decision)


def build_random_model(seed):
    """Return a random valid model. `seed % 3` selects the decision kind, and an odd seed gives extreme values."""
    sampler, kind = _ModelSampler(seed), DECISION_KINDS[seed % 3]
    encoder, word_count = sampler.draw_encoder(sampler.draw_front_end(kind)), sampler.draw_int(1, 9)
    head = sampler.draw_head(encoder.feature_count)
    task, graph = "phrases" if kind == "phrase" else "commands", sampler.draw_graph(kind, word_count, len(head))
    decision = replace(
        sampler.draw_decision(kind, word_count),
        join_ms=sampler.draw_int(0, 2000) * sampler.draw_bool(),
        active_steps_only=encoder.front_end.normalization == "level" and sampler.draw_bool(),
        competitor_weight_q8=sampler.draw_int(0, 256),
    )
    head = replace(head, ceiling=sampler.draw_int(1, 200) if sampler.draw_bool() else MAX_SCORE)
    model = sampler.add_approximations(Model(task, tuple(map(str, range(word_count))), encoder, head, graph, decision))
    return sampler.add_grammar_features(model) if kind == "phrase" and seed % 12 != 8 else model


class _ModelSampler:
    """Draws the parts of a model. Tests choose seeds for the features of their models, so the draws' order is fixed."""

    def __init__(self, seed):
        self.rng, self.is_extreme = np.random.default_rng(seed), seed % 2

    def draw_int(self, low, high):
        """Return an integer in [low, high]. Each limit has a probability of at least 1/5."""
        return int(self.rng.choice([low, high, *self.rng.integers(low, high + 1, 3)]))

    def draw_bool(self):
        return bool(self.rng.integers(2))

    def draw_log_weight(self):
        return self.draw_int(LOG_ZERO, 32767) if self.is_extreme else -self.draw_int(0, 60)

    def draw_extreme_parameters(self, row_count, input_count, max_bias):
        """Return weights, biases and shifts at their limits."""
        choose = self.rng.choice
        weights = choose([-127, 127], (row_count, input_count if self.draw_bool() else 1)) * np.ones(input_count, int)
        return weights, choose([-max_bias, 0, 0, max_bias], row_count), choose([0, 0, 8, 24], row_count)

    def draw_affine(self, row_count, input_count):
        if self.is_extreme:
            return Affine(*self.draw_extreme_parameters(row_count, input_count, MAX_BIAS))
        return draw_affine(self.rng, row_count, input_count, 7 + input_count.bit_length() // 2)

    def draw_filters(self, channel_count):
        if self.is_extreme:
            return TemporalFilters(*self.draw_extreme_parameters(channel_count, FILTER_TAPS, 32767))
        return draw_filters(self.rng, channel_count)

    def draw_front_end(self, kind):
        draw_int, draw_bool = self.draw_int, self.draw_bool
        normalization = ["level", "mean", "mean_variance"][draw_int(0, 2) if kind == "utterance" else 0]
        split_band = normalization == "level" and draw_bool()
        frame_ms, mel_count = 30 if split_band else draw_int(10, 32), draw_int(10, 64)
        return FrontEnd(
            sample_rate=16000 if draw_bool() else 8000,
            frame_ms=frame_ms,
            hop_ms=2 * draw_int(3, frame_ms // 2 - 1),
            mels=mel_count,
            cepstra=draw_int(2, min(mel_count, 32)),
            low_hz=draw_int(0, 1000),
            preemphasis_q5=draw_int(0, 32),
            suppress_noise=draw_bool(),
            normalization=normalization,
            lead_in=normalization == "level" and draw_bool(),
            split_band=split_band,
            peak_decay_db=draw_int(0, 100),
        )

    def draw_encoder(self, front_end):
        draw_int, draw_bool = self.draw_int, self.draw_bool
        width, layers = front_end.feature_count, []
        for _ in range(draw_int(1, 4)):
            row_count = 8 * draw_int(1, 8) if draw_bool() else draw_int(1, 64)
            if layers and width % 8 == 0 and (draw_bool() or draw_bool()):
                is_residual = draw_bool()
                affine = self.draw_affine(width if is_residual else row_count, width)
                layers.append(Layer(affine, FILTER_TAPS, draw_bool(), self.draw_filters(width), is_residual))
            else:
                taps = draw_int(1, min(32, 512 // width) if self.is_extreme else 5)
                layers.append(Layer(self.draw_affine(row_count, taps * width), taps, draw_bool()))
            width = layers[-1].affine.row_count
        stride, lag = draw_int(1, 4), draw_int(0, 128 if self.is_extreme else 5)
        return Encoder(front_end, tuple(layers), stride, lag, draw_bool())

    def draw_head(self, feature_count):
        sizes = self.rng.integers(1, 6, self.draw_int(2, 9))
        linear, quadratic = (self.draw_affine(sizes.sum(), feature_count) for _ in range(2))
        return Head(sizes, linear, quadratic if self.draw_bool() else None, cohort=self.draw_bool())

    def draw_chain(self, nodes, word_id, mixture_count):
        draw_int, draw_weight = self.draw_int, self.draw_log_weight
        max_silence = MAX_SILENCE_STATES if self.is_extreme and self.draw_bool() and self.draw_bool() else 1
        leading, length, trailing = draw_int(0, max_silence), draw_int(1, 6), draw_int(0, max_silence)
        skippable = range(leading + draw_int(0, 1), leading + length, 2) if self.draw_bool() else ()
        states = tuple(
            State(
                draw_int(0, mixture_count - 1),
                draw_weight(),
                draw_weight(),
                draw_weight() if index in skippable else LOG_ZERO,
            )
            for index in range(leading + length + trailing)
        )
        return Chain(*nodes, word_id, draw_weight(), states, leading, trailing)

    def draw_graph(self, kind, word_count, mixture_count):
        draw_int, is_spotter = self.draw_int, kind == "spot"
        last_node = 1 if is_spotter else draw_int(1, 3)
        node_pairs = [(0, last_node)] * 2
        for _ in range(draw_int(0, 6)):
            node_pairs.append((0, 1) if is_spotter else (draw_int(0, last_node), draw_int(0, last_node)))
        chains = tuple(
            self.draw_chain(nodes, draw_int(NO_WORD if index and not is_spotter else 0, word_count - 1), mixture_count)
            for index, nodes in enumerate(node_pairs)
        )
        if kind != "phrase":
            return Graph(chains)
        tags = tuple(map(str, range(draw_int(0, 40))))
        arcs = tuple(
            EpsilonArc(
                draw_int(0, last_node), draw_int(0, last_node), self.draw_log_weight(), draw_int(-1, len(tags) - 1)
            )
            for _ in range(draw_int(0, 6))
        )
        return Graph(chains, arcs, tags)

    def add_approximations(self, model):
        """Randomly enable frame skipping and a spotter's pruning. Scores then fit 16 bits, unless `is_extreme`."""
        rng = self.rng.spawn(1)[0]
        if model.front_end.lead_in and rng.random() < 0.7:
            decision = replace(model.decision, skips_frames=True)
            model = replace(model, encoder=replace(model.encoder, stride=2), decision=decision)
        if model.decision.kind == "spot" and rng.random() < 0.7:
            threshold = int(rng.choice([MAX_PRUNING_THRESHOLD, rng.integers(300, MAX_PRUNING_THRESHOLD)]))
            head = model.head if self.is_extreme else replace(model.head, ceiling=32700 // model.decision.max_steps)
            model = replace(model, head=head, decision=replace(model.decision, pruning_threshold=threshold))
        return model

    def add_grammar_features(self, model):
        """Add semantic actions and `worst_word_weight`. If `is_extreme`, also add a wake-word gate."""
        draw_int, graph, slot_count = self.draw_int, model.graph, self.draw_int(1, MAX_SLOTS)

        def draw_action():
            limit = (1 << 31) - 1 if self.is_extreme else 3
            value = draw_int(-limit, limit) if self.draw_bool() else FIRST_TEXT
            intent, slot = draw_int(0, 1), draw_int(-1, slot_count - 1)
            return SemanticAction(intent, slot, value, bool(self.is_extreme and self.draw_bool()))

        names = ("on", "off"), tuple(f"slot {index}" for index in range(slot_count)), ("red",)
        semantics = Semantics(*names, *(tuple(draw_action() for _ in items) for items in (graph.chains, graph.tags)))
        model = replace(model, meanings=semantics, decision=replace(model.decision, worst_word_weight=draw_int(1, 16)))
        gate_chains = []
        for _ in range(draw_int(1, 3)):
            chain = self.draw_chain((0, 1), draw_int(0, len(model.words) - 1), len(model.head) - 1)
            states = tuple(replace(state, mixture=state.mixture + 1) for state in chain.states)
            gate_chains.append(Chain(0, 1, chain.word, chain.weight, states))
        if not self.is_extreme:
            return model
        return replace(model, gate=Gate(tuple(gate_chains), 1, draw_int(1, MAX_SCORE), draw_int(1, 65535)))

    def draw_decision(self, kind, word_count):
        draw_int, is_extreme = self.draw_int, self.is_extreme
        max_threshold = 1 << 24 if is_extreme else 200
        return Decision(
            kind,
            thresholds=tuple(draw_int(-max_threshold, max_threshold) for _ in range(word_count)),
            max_steps=draw_int(1, 2000) if is_extreme else draw_int(20, 100),
            pause_ms=draw_int(100, 2000 if is_extreme else 400),
            scale_q8=draw_int(1, 65535) if is_extreme else draw_int(64, 512),
            beam=Beam(draw_int(32, 32767), draw_int(1, 40), draw_int(1, 60)) if kind == "phrase" else None,
            short_words=self.draw_bool(),
        )


def generate_stress_signals(rng, sample_count):
    """Return, by name, int16 signals of `sample_count` samples that reach the limits of the kernels' ranges."""
    time, frequency = np.arange(sample_count), rng.uniform(0, 0.5)
    signals = {
        "zeros": 0 * time,
        "lowest": 0 * time - 32768,
        "highest": 0 * time + 32767,
        "Nyquist": np.where(time % 2, 32767, -32768),
        "square": np.where(time * frequency / 8 % 1 < 0.5, 32767, -32768),
        "tone": 32767 * np.sin(2 * np.pi * frequency * time),
        "sweep": 32767 * np.sin(np.pi * time**2 / (2 * sample_count)),
        "clicks": np.where(time % rng.integers(50, 900) == 7, 32767, rng.choice([0, -32768])),
        "clipped noise": rng.choice([-32768, 32767], sample_count),
        "one bit": rng.integers(0, 2, sample_count) + rng.integers(-16384, 16384),
        "noise": rng.normal(0, 10 ** rng.uniform(0, 4), sample_count).clip(-32768, 32767),
    }
    return {name: signal.astype(np.int16) for name, signal in signals.items()}


def generate_stress_audio(seed, sample_rate):
    """Return about three seconds of audio: all stress signals, with random lengths and in random order."""
    rng = np.random.default_rng(seed)
    signals = generate_stress_signals(rng, sample_rate // 2).values()
    excerpts = [signal[: rng.integers(len(signal))] for signal in signals]
    return np.concatenate([excerpts[index] for index in rng.permutation(len(excerpts))])

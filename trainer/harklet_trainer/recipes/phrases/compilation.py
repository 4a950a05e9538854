"""Compiles a word graph, an acoustic model and its head (the set of GMMs) into a quantized phrase model."""

from dataclasses import replace

from harklet_core.encoder import FEATURE_NORM, Encoder
from harklet_core.graph import State
from harklet_core.model import Model
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.graph.state_graph import build_phrase_decision, build_semantics, compile_state_graph
from harklet_trainer.graph.word_graph import compute_max_phrase_length
from harklet_trainer.hmm.forced_alignment import SILENCE_MIXTURE
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.recipes.phrases.acoustic_model import TiedStateModel
from harklet_trainer.recipes.phrases.config import PHRASE_MODEL_CONFIG
from harklet_trainer.recipes.phrases.durations import has_only_short_phrases
from harklet_trainer.recipes.phrases.gate import add_gate
from harklet_trainer.recipes.phrases.inputs import PhraseInputs


def compile_model(
    inputs: PhraseInputs, acoustic_model: TiedStateModel, encoder: Encoder, head: LinearHead, pause_ms: int
) -> Model:
    """Return the model of the word graph and the wake words of `inputs`, with thresholds of 0.

    `head` has the mixtures of `acoustic_model`, on the features of `encoder`. `pause_ms` of silence end a phrase.
    """

    def build_state_sequences(label: str) -> list[tuple[State, ...]]:
        return list(map(acoustic_model.build_graph_states, inputs.get_state_pronunciations(label)))

    config, word_graph, durations = PHRASE_MODEL_CONFIG, inputs.word_graph, acoustic_model.durations
    words, graph = compile_state_graph(
        word_graph, build_state_sequences, SILENCE_MIXTURE, durations.compute_word_weight, durations.pause
    )
    max_active_states = dict(config.max_active_states)[encoder.feature_count]
    decision = build_phrase_decision(
        graph, len(words), encoder.step_ms, max_active_states, pause_ms, compute_max_phrase_length(word_graph)
    )
    if inputs.uses_whole_words or has_only_short_phrases(word_graph):
        decision = replace(decision, worst_word_weight=config.worst_word_weight)
    model = Model("phrases", words, encoder, head.quantize(FEATURE_NORM), graph, decision)
    semantics = build_semantics(word_graph, lambda label: len(inputs.get_state_pronunciations(label)), graph)
    wake_states = {word: build_state_sequences(word) for word in inputs.wake_words}
    background_offset = config.background_offset_nats if inputs.is_text_only or inputs.uses_whole_words else 0
    return add_gate(replace(model, meanings=semantics), head, wake_states, background_offset)


def build_untrained_model(inputs: PhraseInputs, pretrained: PretrainedEncoder, pause_ms: int) -> Model:
    """Return a model of `inputs` with prior Gaussians, whose memory and clock cost is about the trained one's."""
    acoustic_model = TiedStateModel.from_lexicon(pretrained, inputs.state_lexicon)
    acoustic_model.tie_states(acoustic_model.rows[:, :-1])
    return compile_model(inputs, acoustic_model, pretrained.encoder, acoustic_model.build_head(), pause_ms)

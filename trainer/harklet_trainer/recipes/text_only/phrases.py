"""Builds a phrase model from a grammar or a language model, when too few of its words are recorded to train on.

A gate is the wake-word detector that runs before a phrase model. The head is the model's set of GMMs, with one row for
each Gaussian.
"""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from harklet_core.audio import Samples
from harklet_core.data.dataset import Dataset
from harklet_core.head import SCORE_UNIT
from harklet_core.model import Model
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.augment.synthetic_speech import SpeechGenerator
from harklet_trainer.budget import choose_encoder
from harklet_trainer.calibration.config import CALIBRATION_CONFIG
from harklet_trainer.calibration.false_accept_calibration import calibrate_false_accept_rate
from harklet_trainer.calibration.rejection import compute_rejection_offsets
from harklet_trainer.calibration.thresholds import compute_language_scale, compute_score_scale
from harklet_trainer.calibration.trials import compute_confidence_scale
from harklet_trainer.graph.word_graph import WordArc, group_by_source
from harklet_trainer.options import PHRASE_PAUSE_MS, TrainingOptions
from harklet_trainer.recipes.phrases.acoustic_model import TiedStateModel
from harklet_trainer.recipes.phrases.compilation import build_untrained_model, compile_model
from harklet_trainer.recipes.phrases.config import PHRASE_MODEL_CONFIG
from harklet_trainer.recipes.phrases.durations import (
    SHORT_TEXT_ONLY_DURATIONS,
    TEXT_ONLY_DURATIONS,
    DurationModel,
    compute_pause_compensation,
    has_only_short_phrases,
    shorten_unstressed_words,
)
from harklet_trainer.recipes.phrases.gate import calibrate_gate
from harklet_trainer.recipes.phrases.inputs import PhraseInputs
from harklet_trainer.recipes.phrases.pronunciations import find_lexicon_keys
from harklet_trainer.recipes.text_only.config import TEXT_ONLY_CONFIG, TextOnlyConfig
from harklet_trainer.recipes.text_only.confusability import check_confusable_words
from harklet_trainer.recipes.text_only.map_adaptation import adapt_to_recordings, untie_recorded_words
from harklet_trainer.recipes.text_only.metadata import build_metadata
from harklet_trainer.text.lexicon import split_transcript
from harklet_trainer.utterance import Utterance


class TextOnlyPhraseRecipe:
    """A `TextOnlyRecipe` whose words consist of pretrained phone states. Recorded words are adapted to their clips."""

    def __init__(
        self,
        dataset: Dataset,
        inputs: PhraseInputs,
        options: TrainingOptions,
        progress: Progress,
        config: TextOnlyConfig = TEXT_ONLY_CONFIG,
    ) -> None:
        self.options, self.progress, self.config = options, progress, config
        self.diagnostics, self.pause_ms = inputs.diagnostics, options.pause_ms(PHRASE_PAUSE_MS)
        transcripts = [split_transcript(clip.text, inputs.state_lexicon) for clip in inputs.clips]
        self.recorded_words = sorted({word for transcript in transcripts for word in transcript})
        # A wake word is spotted with a separate duration model, which needs both states of every phone.
        wake_keys = {key for label in inputs.wake_words for key in find_lexicon_keys(label, inputs.state_lexicon)}
        lexicon = untie_recorded_words(shorten_unstressed_words(inputs.state_lexicon, wake_keys), self.recorded_words)
        self.inputs = replace(inputs, state_lexicon=lexicon)
        labels = {*inputs.wake_words, *(arc.word for arc in inputs.word_graph.arcs)}
        self.label_lexicon = {label: self.inputs.get_state_pronunciations(label) for label in sorted(labels)}
        self.size, self.pretrained = choose_encoder(
            lambda pretrained: build_untrained_model(self.inputs, pretrained, self.pause_ms),
            dataset.rate,
            options.size or "large",
            options.budget,
            progress,
        )
        self.dataset = replace(dataset, clips=inputs.clips).at_rate(self.pretrained.encoder.front_end.sample_rate)
        self.utterances = [
            Utterance(clip.samples, tuple(map(self.recorded_words.index, transcript)))
            for clip, transcript in zip(self.dataset.clips, transcripts, strict=True)
        ]

    def build_model(self, rng: Generator) -> Model:
        """Return the quantized model with its final thresholds, and add its warnings to `diagnostics`."""
        encoder, word_graph = self.pretrained.encoder, self.inputs.word_graph
        durations = SHORT_TEXT_ONLY_DURATIONS if has_only_short_phrases(word_graph) else TEXT_ONLY_DURATIONS
        acoustic_model = TiedStateModel.from_lexicon(self.pretrained, self.label_lexicon, durations)
        if self.recorded_words:
            self._adapt_recorded_words(acoustic_model, rng)
        acoustic_model.tie_states(acoustic_model.rows[:, :-1])
        head = acoustic_model.build_head()
        # The offset applies to the silence too, whose rows lie between the background's and the speech states'.
        head.rows[: -len(acoustic_model.rows), -1] += PHRASE_MODEL_CONFIG.background_offset_nats

        model = compile_model(self.inputs, acoustic_model, encoder, head, self.pause_ms)
        model, rate = self._calibrate_model(self._set_default_thresholds(model, durations), rng)
        if recordings := [*self.dataset.ignore, *self.dataset.noise]:
            ungated = compile_model(replace(self.inputs, wake_words=()), acoustic_model, encoder, head, self.pause_ms)
            model = self._reject_recordings(model, ungated, recordings, rate)

        competitor_groups = [
            {arc.word for arc in arcs if isinstance(arc, WordArc)} for arcs in group_by_source(word_graph.arcs).values()
        ]
        self.diagnostics += check_confusable_words(
            acoustic_model, self.label_lexicon, competitor_groups, self.config, only_homophones=True
        )
        scale_q8 = compute_confidence_scale(SCORE_UNIT * self.config.typical_phrase_margin)
        metadata = build_metadata(self.size, self.inputs.ipa_pronunciations, rate, self.options)
        return replace(model, decision=replace(model.decision, scale_q8=scale_q8), notes=metadata)

    def _adapt_recorded_words(self, acoustic_model: TiedStateModel, rng: Generator) -> None:
        dataset = self.dataset
        extractor = FeatureExtractor.from_model(build_untrained_model(self.inputs, self.pretrained, self.pause_ms))
        sources = BackgroundSources.from_recordings(dataset.rate, dataset.ignore, dataset.noise, rng)
        pronunciations = [self.inputs.state_lexicon[word] for word in self.recorded_words]
        adapt_to_recordings(
            acoustic_model, pronunciations, self.utterances, extractor, sources, self.config, rng, self.progress
        )

    def _set_default_thresholds(self, model: Model, durations: DurationModel) -> Model:
        """Return `model` with the phrase thresholds for its encoder, language, gate and `durations`."""
        nats = dict(self.config.phrase_thresholds)[self.pretrained.encoder.feature_count]
        nats /= compute_language_scale(self.pretrained, self.options.language_tag)
        if model.gate:
            nats *= self.config.gated_threshold_scale
        compensation = compute_pause_compensation(self.inputs.word_graph, durations)
        return model.stricter_by([round(SCORE_UNIT * (nats + compensation.get(word, 0))) for word in model.words])

    def _calibrate_model(self, model: Model, rng: Generator) -> tuple[Model, float | None]:
        """Return `model` with its gate or its requested rate calibrated, and its expected false accepts per hour.

        That rate is the wake words' if there is a gate, and None if there is neither a gate nor a requested rate.
        """
        options, rate = self.options, self.options.false_accepts_per_hour
        generator = SpeechGenerator.from_excluded_texts(
            self.pretrained, options.language_tag, self.inputs.wake_words, self.progress
        )
        if model.gate:
            score_scale = compute_score_scale(self.pretrained, options.language_tag)
            return calibrate_gate(model, generator, score_scale, options, rng)
        if rate:
            model = calibrate_false_accept_rate(model, generator, rate, options.effort, rng)
        return model, rate

    def _reject_recordings(
        self, model: Model, ungated: Model, recordings: Sequence[Samples], wake_rate: float | None
    ) -> Model:
        """Return `model` with thresholds at which `recordings` rarely trigger it. `wake_rate` is its gate's limit.

        Its phrases are tested as `ungated`, the same model without a wake word, since the recorded audio may also
        follow a real wake word.
        """
        config, word_count = self.config, len(ungated.words)
        phrase_rate = self.options.false_accepts_per_hour or config.default_phrase_rate
        ungated = ungated.stricter_by(model.decision.thresholds[:word_count])
        rates = dict.fromkeys(range(word_count), phrase_rate / word_count)
        result = compute_rejection_offsets(
            ungated, recordings, rates, config.max_phrase_rejection_offset, self.progress
        )
        model = model.stricter_by(result.offsets + [0] * (len(model.words) - word_count))
        self.diagnostics += result.diagnostics
        if not (gate := model.gate):
            return model
        rates = dict.fromkeys(model.wake, (wake_rate or 0) / len(model.wake))
        result = compute_rejection_offsets(
            model, recordings, rates, CALIBRATION_CONFIG.max_rejection_offset, self.progress
        )
        self.diagnostics += result.diagnostics
        chains = tuple(replace(chain, weight=chain.weight - result.offsets[chain.word]) for chain in gate.chains)
        return replace(model, gate=replace(gate, chains=chains))

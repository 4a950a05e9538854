"""Builds a keyword spotter from the texts of `--say`, together with any recorded commands.

A chain is the left-to-right HMM of one pronunciation, and a head is a model's set of GMMs, with one row for each
Gaussian. A wake word is detected within continuous speech, and a pause-delimited word only between pauses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.data.dataset import Dataset
from harklet_core.data.labels import LabelMatcher
from harklet_core.diagnostics import Diagnostic
from harklet_core.errors import require
from harklet_core.graph import Graph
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
from harklet_trainer.calibration.thresholds import (
    SPOTTER_SCALE_Q8,
    compute_default_thresholds,
    compute_score_scale,
)
from harklet_trainer.encoder.phone_model import PRECISION
from harklet_trainer.encoder.pretrained import PretrainedEncoder
from harklet_trainer.graph.units import StateLexicon, StatePronunciation, expand_pretrained_phones
from harklet_trainer.hmm.state_estimation import (
    LABEL_MISMATCH_NATS,
    build_linear_head,
    compute_label_mismatch,
    normalize_rows,
)
from harklet_trainer.options import COMMAND_PAUSE_MS, TrainingOptions
from harklet_trainer.recipes.isolated import group_by_word, select_usable_clips
from harklet_trainer.recipes.phrases.acoustic_model import FIRST_SPEECH_MIXTURE, TiedStateModel
from harklet_trainer.recipes.phrases.durations import COMMAND_DURATIONS
from harklet_trainer.recipes.spotter import (
    SPOTTER_CONFIG,
    build_pause_delimited_chain,
    build_spotter_chain,
    build_spotter_model,
)
from harklet_trainer.recipes.text_only.config import TEXT_ONLY_CONFIG, TextOnlyConfig
from harklet_trainer.recipes.text_only.confusability import check_confusable_words, check_short_words
from harklet_trainer.recipes.text_only.map_adaptation import (
    adapt_to_recordings,
    infer_pronunciation,
    untie_recorded_words,
)
from harklet_trainer.recipes.text_only.metadata import build_metadata
from harklet_trainer.recipes.wake import estimate_phone_counts, find_embedded_commands, select_wake_words
from harklet_trainer.text.g2p import G2PConverter
from harklet_trainer.text.phones import UNKNOWN_WORD, WordPhones, build_isolated_state_labels, build_silence_label
from harklet_trainer.utterance import Utterance

MAX_COMMANDS = 200
MAX_PHONES_PER_COMMAND = 35


class TextOnlyCommandRecipe:
    """A `TextOnlyRecipe` in which each command is a chain of pretrained phone states.

    A recorded command is adapted to its clips. It starts from its label's pronunciation if it is also in `--say` or if
    the clips match that pronunciation, and otherwise from states that are inferred from the clips.

    The constructor raises HarkletError for too many commands, or for one that is too long or can't be pronounced.
    """

    def __init__(
        self,
        dataset: Dataset,
        options: TrainingOptions,
        progress: Progress,
        diagnostics: Sequence[Diagnostic],
        config: TextOnlyConfig = TEXT_ONLY_CONFIG,
    ) -> None:
        self.options, self.progress, self.config, self.diagnostics = options, progress, config, list(diagnostics)
        texts = options.texts
        converter, matcher = G2PConverter(options.language_tag, options.lexicon, texts), LabelMatcher(texts)
        clips = [replace(clip, text=matcher.find_label(clip.text) or clip.text) for clip in dataset.clips]
        dataset = replace(dataset, clips=clips)
        self.recorded_words = dataset.words
        self.words = sorted({*texts, *self.recorded_words})
        require(
            len(self.words) <= MAX_COMMANDS,
            f"--say allows at most {MAX_COMMANDS} commands, got {len(self.words)}: for more, write a --grammar",
        )
        self.ipa_pronunciations = {
            word: converter.list_pronunciations(word) if word in texts or converter.is_pronounceable(word) else []
            for word in self.words
        }
        for word, ipa in self.ipa_pronunciations.items():
            phone_count = len(ipa[0].phones) if ipa else 0
            require(
                phone_count <= MAX_PHONES_PER_COMMAND,
                f"'{word}' is too long for one command, with {phone_count} phones where the limit is "
                f"{MAX_PHONES_PER_COMMAND}: make it a phrase of a --grammar",
            )
        self.size, self.pretrained = choose_encoder(
            self._build_untrained_model, dataset.rate, options.size or "large", options.budget, progress
        )
        self.dataset = dataset.at_rate(self.pretrained.encoder.front_end.sample_rate)

    def build_model(self, rng: Generator) -> Model:
        """Return the quantized model with its final thresholds, and add its warnings to `diagnostics`."""
        lexicon = self._build_lexicon(self.pretrained)
        if self.recorded_words:
            lexicon, acoustic_model, discounts = self._adapt_recorded_words(lexicon, rng)
        else:
            acoustic_model, discounts = TiedStateModel.from_lexicon(self.pretrained, lexicon), {}
        model, rate = self._calibrate_model(self._tie_and_compile(acoustic_model, lexicon), discounts, rng)
        self.diagnostics += check_confusable_words(acoustic_model, lexicon, [self.words], self.config)
        self.diagnostics += check_short_words(self.ipa_pronunciations, self.config)
        metadata = build_metadata(self.size, self.ipa_pronunciations, rate, self.options)
        return replace(model, decision=replace(model.decision, scale_q8=SPOTTER_SCALE_Q8), notes=metadata)

    def _build_lexicon(self, pretrained: PretrainedEncoder) -> StateLexicon:
        """Return the states of all words. A recorded word without a pronunciation gets placeholder phones."""
        language_id = pretrained.get_language_id(self.options.language_tag)
        return {
            word: [
                expand_pretrained_phones(phones, language_id)
                for phones in [ipa.words for ipa in alternatives] or [(UNKNOWN_WORD * 3,)]
            ]
            for word, alternatives in self.ipa_pronunciations.items()
        }

    def _adapt_recorded_words(
        self, lexicon: StateLexicon, rng: Generator
    ) -> tuple[StateLexicon, TiedStateModel, dict[str, float]]:
        """Return `lexicon` with the recorded words untied, the adapted model, and those words' discounts in nats.

        A discount is the part of a word's score gain from adaptation that is subtracted again.
        """
        dataset = self.dataset
        utterances_by_clip, diagnostics = select_usable_clips(dataset, self.recorded_words)
        self.diagnostics += diagnostics
        utterances = list(utterances_by_clip.values())
        extractor = FeatureExtractor.from_model(self._build_untrained_model(self.pretrained))
        inferred = self._infer_pronunciations(utterances, extractor)
        self.ipa_pronunciations |= {word: [] for word in inferred}
        lexicon = untie_recorded_words({**lexicon, **inferred}, self.recorded_words)

        acoustic_model = TiedStateModel.from_lexicon(self.pretrained, lexicon)
        sources = BackgroundSources.from_recordings(dataset.rate, dataset.ignore, dataset.noise, rng)
        pronunciations = [lexicon[word] for word in self.recorded_words]
        discounts = adapt_to_recordings(
            acoustic_model, pronunciations, utterances, extractor, sources, self.config, rng, self.progress
        )
        return lexicon, acoustic_model, dict(zip(self.recorded_words, discounts, strict=True))

    def _infer_pronunciations(
        self, utterances: Sequence[Utterance], extractor: FeatureExtractor
    ) -> dict[str, Sequence[StatePronunciation]]:
        """Return inferred states for the recorded words outside `--say` whose labels don't match their `utterances`."""
        inferred: dict[str, Sequence[StatePronunciation]] = {}
        language_id = self.pretrained.get_language_id(self.options.language_tag)
        for word, group in zip(self.recorded_words, group_by_word(utterances, len(self.recorded_words)), strict=True):
            if word in self.options.texts:
                continue
            pronunciation, means = infer_pronunciation(self.pretrained, extractor, group, self.config)
            mismatches = [
                compute_label_mismatch(self.pretrained, means, build_isolated_state_labels(ipa.words, language_id))
                for ipa in self.ipa_pronunciations[word]
            ]
            if min(mismatches, default=np.inf) > LABEL_MISMATCH_NATS:
                inferred[word] = [pronunciation]
        return inferred

    def _build_untrained_model(self, pretrained: PretrainedEncoder) -> Model:
        """Return the model on `pretrained` without adaptation, whose memory and clock cost is about the final one's."""
        lexicon = untie_recorded_words(self._build_lexicon(pretrained), self.recorded_words)
        return self._tie_and_compile(TiedStateModel.from_lexicon(pretrained, lexicon), lexicon)

    def _tie_and_compile(self, acoustic_model: TiedStateModel, lexicon: StateLexicon) -> Model:
        """Tie the states of `acoustic_model`, and return a spotter with a chain per pronunciation and thresholds of 0.

        Its mixtures are the background, the shared silence, the tied states, and then the silences next to words.
        """
        pretrained, config = acoustic_model.pretrained, self.config
        acoustic_model.tie_states(acoustic_model.rows[:, :-1])
        state_weights = [acoustic_model.get_rows(lexicon[word][0])[:, :-1] for word in self.words]
        wake_words = select_wake_words(self.words, estimate_phone_counts(pretrained, state_weights), self.options.wake)
        language_id = pretrained.get_language_id(self.options.language_tag)
        first_silence = FIRST_SPEECH_MIXTURE + len(acoustic_model.rows)
        mixtures_by_label: dict[int, int] = {}

        def allocate_silence_mixtures(phones: WordPhones) -> list[int]:
            before = build_silence_label(language_id, right_context=phones)
            after = build_silence_label(language_id, left_context=phones)
            return [
                mixtures_by_label.setdefault(label, first_silence + len(mixtures_by_label)) for label in (before, after)
            ]

        durations = COMMAND_DURATIONS.scale_weights(compute_score_scale(pretrained, self.options.language_tag))
        chains = []
        for word_id, word in enumerate(self.words):
            phone_sequences: list[WordPhones] = [ipa.phones for ipa in self.ipa_pronunciations[word]] or [UNKNOWN_WORD]
            for pronunciation, phones in zip(lexicon[word], phone_sequences, strict=True):
                mixtures = [acoustic_model.mixtures[state] for state in pronunciation]
                if word_id in wake_words:
                    chains.append(build_spotter_chain(word_id, mixtures, (), SPOTTER_CONFIG.phone_costs))
                else:
                    states = list(map(durations.build_state, pronunciation, mixtures, strict=True))
                    chains.append(build_pause_delimited_chain(word_id, states, allocate_silence_mixtures(phones)))
        silence_rows = _build_silence_rows(pretrained, [build_silence_label(language_id), *mixtures_by_label], config)
        rows = np.vstack([silence_rows[:1], acoustic_model.rows, silence_rows[1:]])
        head = build_linear_head(pretrained, rows, config.background_sharpness, config.background_offset_nats)
        pause_ms, allows_joins = self.options.pause_ms(COMMAND_PAUSE_MS), not find_embedded_commands(self.words)
        return build_spotter_model(self.words, pretrained.encoder, head, Graph(tuple(chains)), pause_ms, allows_joins)

    def _calibrate_model(self, model: Model, discounts: Mapping[str, float], rng: Generator) -> tuple[Model, float]:
        """Return `model` with its thresholds set, and its expected false accepts per hour.

        `discounts` has the nats that the adaptation took off the scores of the recorded words.
        """
        options, word_ids = self.options, range(len(self.words))
        score_scale = compute_score_scale(self.pretrained, options.language_tag)
        thresholds, rates = compute_default_thresholds(model.graph.chains, score_scale)
        reductions = [
            round(SCORE_UNIT * self.config.threshold_discount * discounts.get(word, 0)) for word in self.words
        ]
        model = model.stricter_by([thresholds[word_id] - reductions[word_id] for word_id in word_ids])
        if requested_rate := options.false_accepts_per_hour:
            wake_texts = [self.words[word_id] for word_id in model.wake]
            generator = SpeechGenerator.from_excluded_texts(
                self.pretrained, options.language_tag, wake_texts, self.progress, self.words
            )
            model = calibrate_false_accept_rate(model, generator, requested_rate, options.effort, rng)
            rates = dict.fromkeys(word_ids, requested_rate / len(word_ids))
        recordings = [*self.dataset.ignore, *self.dataset.noise]
        result = compute_rejection_offsets(
            model, recordings, rates, CALIBRATION_CONFIG.max_rejection_offset, self.progress
        )
        self.diagnostics += result.diagnostics
        return model.stricter_by(result.offsets), round(sum(rates[word_id] for word_id in word_ids), 3)


def _build_silence_rows(pretrained: PretrainedEncoder, labels: Sequence[int], config: TextOnlyConfig) -> Floats:
    """Return a LinearHead row for each of the silence `labels`, of which the first must be silence far from speech."""
    means, context_weight = pretrained.phone_model.predict_means(np.array(labels)), config.silence_context_weight
    directions = normalize_rows(context_weight * means + (1 - context_weight) * means[0])
    weights = config.silence_sharpness * PRECISION * directions
    return np.column_stack([weights, np.full(len(weights), config.silence_bias_nats)])

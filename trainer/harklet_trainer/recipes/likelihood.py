"""The presets `hmm` and `classic`: a GMM-HMM per word and a background GMM, trained by maximum likelihood.

They use MFCCs with deltas instead of a pretrained encoder, and score whole speech segments.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from harklet_core.data.dataset import Dataset
from harklet_core.decision import Decision
from harklet_core.errors import require
from harklet_core.graph import NO_WORD, Chain, Graph, State
from harklet_core.head import BACKGROUND
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.hmm import em
from harklet_trainer.hmm.delta_features import build_delta_encoder
from harklet_trainer.hmm.gmm import DiagonalGmmSet, compute_bic, find_knee
from harklet_trainer.hmm.quantize import quantize_gmms, quantize_state
from harklet_trainer.hmm.topology import Topology
from harklet_trainer.options import COMMAND_PAUSE_MS, TrainingOptions
from harklet_trainer.recipes.isolated import compute_median_duration_ms, group_by_word
from harklet_trainer.recipes.isolated_recipe import IsolatedWordRecipe
from harklet_trainer.recipes.recipe import Candidate, DataSubset


@dataclass(frozen=True)
class LikelihoodConfig:
    """Settings of the maximum-likelihood presets. Chosen by hand: no script refits them."""

    state_ms: int = 65
    """The mean duration of a state of the preset `hmm`."""
    state_count_range: tuple[int, int] = (4, 16)
    """The bounds of a word's default state count."""
    max_segment_ms: int = 2000
    """The maximum duration of a speech segment that is decoded."""
    hmm_gaussians: int = 4
    """The default maximum per state, for words of several states."""
    gmm_gaussians: int = 16
    """The same for words of one state."""
    max_bic_gaussians: int = 32
    """The largest count per state that the Bayesian information criterion may choose."""
    background_gaussian_ratio: int = 4
    """The background GMM's Gaussians, relative to those of the largest state."""
    max_background_gaussians: int = 64
    """The limit on that count."""
    background_frames: int = 60_000
    """The frames on which the background GMM is trained."""
    background_passes: int = 3
    """Its EM iterations after each split."""


LIKELIHOOD_CONFIG = LikelihoodConfig()


class LikelihoodRecipe(IsolatedWordRecipe):
    """A `Recipe` with one candidate.

    With one state per word there is no silence model and no transition, so a score is a GMM's mean log-likelihood.
    """

    def __init__(
        self,
        dataset: Dataset,
        options: TrainingOptions,
        progress: Progress,
        config: LikelihoodConfig = LIKELIHOOD_CONFIG,
    ) -> None:
        super().__init__(dataset, options, progress)
        self.config = config
        groups = group_by_word(self.utterances, len(self.words))
        durations_ms = np.array([compute_median_duration_ms(group, self.rate) for group in groups])
        estimates = np.clip(np.round(durations_ms / config.state_ms), *config.state_count_range).astype(int).tolist()
        self.state_counts = [options.states or (1 if options.preset == "classic" else count) for count in estimates]
        self.has_silence = max(self.state_counts) > 1
        self.topologies = em.build_word_topologies(self.state_counts, self.has_silence)

        recordings = [utterance.samples for utterance in self.utterances]
        self.encoder = build_delta_encoder(options.front_end_at(self.rate), recordings)
        max_steps = config.max_segment_ms // self.encoder.step_ms
        self.decision = Decision("utterance", (0,) * len(self.words), max_steps, options.pause_ms(COMMAND_PAUSE_MS))
        self.extractor = FeatureExtractor(self.encoder, self.decision)
        self.features = list(map_in_threads(self.extractor.extract_longest_segment, recordings, "Extracting", progress))

    def fit(self, train: DataSubset, rng: Generator) -> list[Candidate[None]]:
        """Return the model trained on `train`. Raises HarkletError if all clips of a word are shorter than its HMM."""
        groups = []
        for word_id, (word, state_count) in enumerate(zip(self.words, self.state_counts, strict=True)):
            features = [
                self.features[index]
                for index in train.clip_indices
                if self.utterances[index].words == (word_id,) and len(self.features[index]) >= state_count
            ]
            require(features, f"no clip of '{word}' has speech as long as its {state_count} states")
            groups.append(em.UtteranceGroup.from_features(self.topologies[word_id], features))
        word_models = self._train_word_models(groups)
        background_size = self.config.background_gaussian_ratio * int(max(word_models.gmms.sizes))
        background_size = min(self.config.max_background_gaussians, background_size)
        background = self._train_background(groups, train.sources, background_size, rng)
        head = quantize_gmms(DiagonalGmmSet.from_parts([background, word_models.gmms]))
        model = Model("commands", self.words, self.encoder, head, self._build_graph(word_models), self.decision)
        return [Candidate(model, None)]

    def finish(
        self, candidate: Candidate[None], full_set: DataSubset, held_out_indices: list[int], rng: Generator
    ) -> Model:
        """Return a model trained from scratch on `full_set`, or that of `candidate` if no clips were held out."""
        return self.fit(full_set, rng)[0].model if held_out_indices else candidate.model

    def _train_word_models(self, groups: Sequence[em.UtteranceGroup]) -> em.GmmHmm:
        """Return the HMMs of all words, trained from a flat start by repeatedly splitting their Gaussians."""
        config = self.config
        gaussians = self.options.gaussians or (config.hmm_gaussians if self.has_silence else config.gmm_gaussians)
        max_gaussians = config.max_bic_gaussians if gaussians == "bic" else gaussians
        flat_start, stages = em.initialize_flat_start(groups, 1 + sum(self.state_counts)), []
        for stage in em.train_with_splitting(flat_start, groups, max_gaussians, self.options.viterbi):
            stages.append(stage)
            self.progress("Training", len(stages), (max_gaussians - 1).bit_length() + 1)
        if gaussians != "bic":
            return stages[-1]
        criteria = [compute_bic(stage.gmms, stage.log_likelihood, round(stage.occupancy.sum())) for stage in stages]
        return stages[find_knee([len(stage.gmms.means) for stage in stages], criteria)]

    def _train_background(
        self, groups: Sequence[em.UtteranceGroup], sources: BackgroundSources, gaussian_count: int, rng: Generator
    ) -> DiagonalGmmSet:
        """Return a GMM trained on equally many frames of the commands in `groups` and of the audio in `sources`."""
        recordings = [*sources.speech[:100], *sources.non_keywords[:200], *sources.noise[:30]]
        command_features = [group.features for group in groups]
        other_features = [
            segment.vectors for samples in recordings for segment in self.extractor.extract_features(samples)
        ]
        frames = [
            rng.choice(np.concatenate(features), self.config.background_frames // 2)
            for features in (command_features, other_features)
        ]
        data = [em.UtteranceGroup.from_features(Topology.from_mixtures([0]), frames)]
        *_, background = em.train_with_splitting(
            em.initialize_flat_start(data, 1),
            data,
            gaussian_count,
            viterbi=True,
            pass_count=self.config.background_passes,
        )
        return background.gmms

    def _build_graph(self, word_models: em.GmmHmm) -> Graph:
        """Return a graph of one word between optional silences. The model's first mixture is the background."""
        states = [
            quantize_state(mixture, probability) if self.has_silence else State(mixture, 0, 0)
            for mixture, probability in enumerate(word_models.self_loop_probabilities, BACKGROUND + 1)
        ]
        chains = [Chain(node, node, NO_WORD, 0, (states[em.SILENCE_MIXTURE],)) for node in (0, 1) if self.has_silence]
        for word_id, topology in enumerate(self.topologies):
            word_states = tuple(states[mixture] for mixture in topology.mixtures if mixture != em.SILENCE_MIXTURE)
            chains.append(Chain(0, 1, word_id, 0, word_states))
        return Graph(tuple(chains))

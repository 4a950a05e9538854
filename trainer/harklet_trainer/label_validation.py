"""Finding mislabeled clips and confusable words, by cross-validation with small GMM-HMMs.

These models are less accurate than a trained recognizer, but they train in seconds and need only find gross errors.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from harklet_core.arrays import Floats, Ints
from harklet_core.data.dataset import Clip, Dataset
from harklet_core.data.splits import split_into_folds
from harklet_core.energy import find_active_span
from harklet_core.frontend import FrontEnd
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.hmm import em
from harklet_trainer.hmm.aligner import find_best_path
from harklet_trainer.hmm.delta_features import build_delta_encoder
from harklet_trainer.recipes.isolated import MAX_CLIPS_TO_FIT


@dataclass(frozen=True)
class LabelValidationConfig:
    """The settings of label validation. They were set by hand, and no script refits them."""

    min_clips_per_word: int = 5
    """Words with fewer clips are skipped."""
    fold_count: int = 4
    """The number of cross-validation folds."""
    state_count: int = 8
    """The number of HMM states of each word."""
    gaussian_count: int = 2
    """The maximum number of Gaussians of each state."""
    step_count: int = 32
    """Every clip is resampled to this many feature vectors, so that the scores of all clips are comparable."""
    margin_quantile: float = 0.25
    """A clip is reported if it favors another word by more than this quantile of that word's own clips do."""
    min_confusion_count: int = 3
    """The minimum number of clips confused between two words for the pair to be reported."""
    min_confused_fraction: float = 0.07
    """The same minimum, as a fraction of the two words' clips."""
    batch_size: int = 64
    """The number of clips that are scored at once, which bounds the memory."""


CONFIG = LabelValidationConfig()


@dataclass(frozen=True)
class LabelValidation:
    """The result of `validate_labels`."""

    mislabeled: list[tuple[Clip, str]]
    """Each clip whose label is probably wrong, with the word that it was recognized as, by decreasing margin."""
    confusable: dict[tuple[str, str], float]
    """For each pair of confusable words, the fraction of their clips that were recognized as the other word."""


def validate_labels(dataset: Dataset, progress: Progress) -> LabelValidation:
    """Return the probably mislabeled clips and the confusable words of `dataset`. Words with few clips are skipped."""
    clip_counts = Counter(clip.text for clip in dataset.clips)
    words = sorted(word for word in clip_counts if clip_counts[word] >= CONFIG.min_clips_per_word)
    if len(words) < 2:
        return LabelValidation([], {})
    clips = [clip for clip in dataset.clips if clip_counts[clip.text] >= CONFIG.min_clips_per_word]
    labels = np.searchsorted(words, [clip.text for clip in clips])
    scores = _compute_held_out_scores(clips, labels, dataset.rate, progress)
    hypotheses = scores.argmax(axis=1)

    margins = {}
    scores_by_word = [scores[labels == word_id] for word_id in range(len(words))]
    confusions: Counter[tuple[str, str]] = Counter()
    for index in np.flatnonzero(hypotheses != labels):
        label, hypothesis = labels[index], hypotheses[index]
        # A poor recording only fits its label badly. A mislabeled one favors the other word as that word's clips do.
        margin = scores[index, hypothesis] - scores[index, label]
        typical_margins = scores_by_word[hypothesis][:, hypothesis] - scores_by_word[hypothesis][:, label]
        if margin > np.quantile(typical_margins, CONFIG.margin_quantile):
            margins[clips[index], words[hypothesis]] = margin
        confusions[words[min(label, hypothesis)], words[max(label, hypothesis)]] += 1
    fractions = {
        (first, second): count / (clip_counts[first] + clip_counts[second])
        for (first, second), count in confusions.most_common()
        if count >= CONFIG.min_confusion_count
    }
    return LabelValidation(
        mislabeled=sorted(margins, key=margins.__getitem__, reverse=True),
        confusable={pair: fraction for pair, fraction in fractions.items() if fraction >= CONFIG.min_confused_fraction},
    )


def _compute_held_out_scores(clips: list[Clip], labels: Ints, rate: int, progress: Progress) -> Floats:
    """Return the log-likelihood of each clip under each word's HMM, from models that were trained without the clip."""
    front_end = FrontEnd(rate, cepstra=13, suppress_noise=False)
    extractor = FeatureExtractor(build_delta_encoder(front_end, [clip.samples for clip in clips], order=1))
    features = np.array(
        list(map_in_threads(lambda clip: _extract_features(extractor, clip), clips, "Extracting features", progress))
    )
    word_count = int(labels.max()) + 1
    topologies = em.build_word_topologies([CONFIG.state_count] * word_count)
    scores = np.eye(word_count)[labels]
    # The folds ignore speakers, since the same speaker's other clips are the best evidence for a label.
    folds = split_into_folds([replace(clip, speaker=None) for clip in clips], CONFIG.fold_count, seed=0)
    for fold_index, held_out in enumerate(folds):
        progress("Validating labels", fold_index, len(folds))
        train = np.delete(np.arange(len(clips)), held_out)
        groups = []
        for word_id, topology in enumerate(topologies):
            indices = train[labels[train] == word_id]
            stride = -(-len(indices) // MAX_CLIPS_TO_FIT)
            groups.append(em.UtteranceGroup.from_features(topology, list(features[indices[::stride]])))
        initial = em.initialize_flat_start(groups, 1 + CONFIG.state_count * word_count)
        *_, model = em.train_with_splitting(initial, groups, CONFIG.gaussian_count, viterbi=True, pass_count=3)
        for batch in np.array_split(held_out, -(-len(held_out) // CONFIG.batch_size)):
            emissions, _ = model.gmms.score_features(features[batch].reshape(len(batch) * CONFIG.step_count, -1))
            for index, clip_emissions in zip(batch, np.split(emissions.astype(np.float32), len(batch)), strict=True):
                scores[index] = [find_best_path(topology, clip_emissions)[1] for topology in topologies]
    return scores


def _extract_features(extractor: FeatureExtractor, clip: Clip) -> Floats:
    """Return `step_count` evenly spaced feature vectors of the word in `clip` and a margin around it."""
    encoder, segments = extractor.encoder, extractor.extract_features(clip.samples)
    if not segments:
        return np.zeros((CONFIG.step_count, encoder.feature_count), np.float32)
    (start, end), step = find_active_span(clip.samples, encoder.front_end.sample_rate), encoder.step_samples
    times = np.concatenate([segment.times for segment in segments])
    first_time, last_time = max(0, start - 4 * step), min(end + 3 * step, len(clip.samples) - 2 * step)
    target_times = np.linspace(first_time, last_time, CONFIG.step_count)
    nearest = np.searchsorted(times, target_times - step / 2).clip(max=len(times) - 1)
    vectors: Floats = np.concatenate([segment.vectors for segment in segments], dtype=np.float32)[nearest]
    return vectors

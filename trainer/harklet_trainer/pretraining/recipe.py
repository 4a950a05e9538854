"""From manifests of speech to the bundled assets, in stages that each leave checkpoints.

The corpus is aligned, and a teacher and an encoder of each size train together. Part of the way through, the teacher
aligns the corpus again. A shard is up to 20 minutes of the corpus's utterances, concatenated. A cell is 20 ms of
samples, the unit of alignment. An update is one step of the optimizer.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from harklet_core.data.listing import list_recordings
from harklet_core.files import write_atomically
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress
from harklet_trainer.augment.music import synthesize_music
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.pretraining.alignment import AlignmentModel, align_shard
from harklet_trainer.pretraining.augmentation import (
    RIR_SAMPLES,
    BackgroundBanks,
    PretrainingBatch,
    augment_for_synthesis,
    build_background_banks,
)
from harklet_trainer.pretraining.checkpoints import load_tree, save_arrays, save_tree
from harklet_trainer.pretraining.config import GROUP_SIZE, MAX_LAG, PretrainingConfig
from harklet_trainer.pretraining.conversion import build_front_end_matrices, dequantize_model
from harklet_trainer.pretraining.corpus import (
    PreparedShard,
    list_languages,
    pack_manifest,
    prepare_shard,
    register_manifests,
)
from harklet_trainer.pretraining.examples import AlignedShard, ExampleSampler, index_words
from harklet_trainer.pretraining.feature_synthesizer import train_synthesizer
from harklet_trainer.pretraining.model import initialize_model
from harklet_trainer.pretraining.shards import SAMPLE_RATE, read_normalized_audio
from harklet_trainer.pretraining.statistics import build_pretrained
from harklet_trainer.pretraining.training import BatchSource, TrainingState, initialize_state, train_models
from harklet_trainer.text.phones import WORD_START, Phone, WordPhones, unpack_detail
from harklet_trainer.text.word_frequencies import WordFrequencies

MIN_SENTENCE_WORDS = 4


@dataclass(frozen=True)
class PretrainingPaths:
    """The inputs, as manifests and as directories of recordings, and the directories for checkpoints and assets."""

    manifests: Sequence[Path]
    noise_directories: Sequence[Path]
    music_directories: Sequence[Path]
    rir_directories: Sequence[Path]
    work_directory: Path
    output_directory: Path


def create_rng(config: PretrainingConfig, stage: str) -> Generator:
    """Return the random generator of a `stage`, so that resuming changes no later stage."""
    return np.random.default_rng([config.seed, zlib.crc32(stage.encode())])


def load_background_banks(
    paths: PretrainingPaths, sampler: ExampleSampler, config: PretrainingConfig
) -> BackgroundBanks:
    """Return the recorded noise, music and RIRs of `paths`, with synthetic ones and speech from the corpus."""
    noises, tracks, rirs = (
        [samples for path in list_recordings(list(directories)) if len(samples := read_normalized_audio(path))]
        for directories in (paths.noise_directories, paths.music_directories, paths.rir_directories)
    )
    rng = create_rng(config, "backgrounds")
    synthetic_music = [synthesize_music(8, SAMPLE_RATE, rng) for _ in range(config.background_count // 16)]
    music = np.concatenate(synthetic_music + 2 * tracks)
    noise = np.concatenate([np.zeros(1, np.int16), *(samples[: 20 * SAMPLE_RATE] for samples in noises)])
    from_onset = [rir[max(0, np.abs(rir).argmax() - 8) :][:RIR_SAMPLES] for rir in rirs] or [np.ones(1, np.int16)]
    padded_rirs = np.stack([np.pad(rir, (0, RIR_SAMPLES - len(rir))) for rir in from_onset], dtype=np.float32)
    return build_background_banks(sampler, noise, music, padded_rirs, config.background_count, rng)


def align_corpus(
    shards: Sequence[PreparedShard],
    aligner: AlignmentModel,
    directory: Path,
    config: PretrainingConfig,
    progress: Progress,
) -> list[AlignedShard]:
    """Return `shards` aligned by `aligner`. Each alignment is cached in `directory`."""

    def align(index: int) -> AlignedShard:
        shard, path = shards[index], directory / f"{index:05}.npz"
        if not path.exists():
            states, _ = align_shard(
                aligner, shard.cells, shard.cell_counts, shard.transcripts, config.rejected_fraction
            )
            save_arrays(path, states=states)
        return index_words(shard.cells, np.load(path)["states"], shard.transcripts)

    return list(map_in_threads(align, range(len(shards)), "Aligning", progress))


def train_with_checkpoints(
    states: list[TrainingState], source: BatchSource, updates: range, path: Path, progress: Progress
) -> list[TrainingState]:
    """Return the `states` after these `updates`. Resumes from the checkpoint at `path` if there is one."""
    config, first_update = source.config, updates.start
    if path.exists():
        first_update, states = load_tree(path, (first_update, states))
    for start in range(int(first_update), updates.stop, config.updates_per_checkpoint):
        stop = min(start + config.updates_per_checkpoint, updates.stop)
        states = train_models(states, source, range(start, stop))
        save_tree(path, (stop, states))
        pairs = zip(config.models, states, strict=True)
        information = ", ".join(f"{model.name} {state.information:.3f}" for model, state in pairs)
        progress(f"Training (nats: {information})", stop, config.update_count)
    return states


def iterate_sentence_words(shards: Sequence[PreparedShard], min_word_count: int) -> Iterator[tuple[int, WordPhones]]:
    """Yield each word, with its language, of the utterances that have at least `min_word_count` words."""
    for transcripts in (shard.transcripts for shard in shards):
        utterances = np.split(transcripts.phones, np.cumsum(transcripts.phone_counts)[:-1])
        for language, phones in zip(transcripts.languages.tolist(), utterances, strict=True):
            words = np.split(phones, np.flatnonzero(phones[:, 1] & WORD_START))[1:]
            for word in words if len(words) >= min_word_count else ():
                fields = ((phone_id, *unpack_detail(detail)) for phone_id, detail in word.tolist())
                yield language, tuple(Phone(phone_id, stress, modifier) for phone_id, modifier, stress, _ in fields)


def write_speech_synthesis_assets(
    shards: Sequence[PreparedShard], source: BatchSource, output_directory: Path, progress: Progress
) -> None:
    """Write the feature synthesizer and the word frequencies, from which training makes synthetic background speech."""
    # Words that were recorded alone, many times over, would seem more frequent than they are.
    has_sentences = any(iterate_sentence_words(shards, MIN_SENTENCE_WORDS))
    frequencies = WordFrequencies.from_tokens(
        iterate_sentence_words(shards, MIN_SENTENCE_WORDS if has_sentences else 1)
    )
    write_atomically(output_directory / "word-frequencies.npz", frequencies.to_bytes())
    config, rng = source.config, create_rng(source.config, "synthesizer")

    def draw_frames() -> tuple[jax.Array, jax.Array]:
        key, examples = jax.random.key(rng.integers(2**31)), source.sampler.draw_examples(config.batch_size, rng)
        frames, contexts = augment_for_synthesis(key, *examples, source.banks, source.matrices, config)
        return frames, contexts

    synthesizer = train_synthesizer(draw_frames, config, rng, progress)
    write_atomically(output_directory / "feature-synthesizer.npz", synthesizer.to_bytes())


def run_pretraining(paths: PretrainingPaths, config: PretrainingConfig, progress: Progress) -> None:
    """Write encoder-SIZE.npz for each size, and the assets for synthetic speech. Finished work is not done again."""
    work_directory, matrices = paths.work_directory, build_front_end_matrices()
    register_manifests(paths.manifests, work_directory)
    shard_paths = [path for manifest in paths.manifests for path in pack_manifest(manifest, work_directory, progress)]
    languages = list_languages(shard_paths)
    shards = list(map_in_threads(lambda path: prepare_shard(path, languages), shard_paths, "Transcribing", progress))
    run_directory = work_directory / f"run-{config.update_count}-{config.seed}"
    realignment_update = round(config.realignment_fraction * config.update_count)

    # The bundled encoder makes the first alignment. Its language IDs differ from this corpus's, so none are used.
    bundled = load_pretrained("large", SAMPLE_RATE)
    aligner = AlignmentModel(dequantize_model(bundled), bundled.encoder.lag, matrices, uses_language_ids=False)
    sampler = ExampleSampler(align_corpus(shards, aligner, work_directory / "alignment", config, progress), config)
    source = BatchSource(sampler, load_background_banks(paths, sampler, config), matrices, config)
    frames = jnp.concatenate(source.draw_batch(GROUP_SIZE, create_rng(config, "standardization")).frames)
    states = [
        initialize_state(initialize_model(model, frames, create_rng(config, model.name)), config)
        for model in config.models
    ]
    states = train_with_checkpoints(states, source, range(realignment_update), run_directory / "first.npz", progress)

    aligner = AlignmentModel(states[0].model, MAX_LAG, matrices)
    sampler = ExampleSampler(align_corpus(shards, aligner, run_directory / "alignment", config, progress), config)
    source, updates = replace(source, sampler=sampler), range(realignment_update, config.update_count)
    _, *states = train_with_checkpoints(states, source, updates, run_directory / "second.npz", progress)

    rng = create_rng(config, "statistics")
    batches = [source.draw_batch(GROUP_SIZE, rng) for _ in range(config.statistics_examples // GROUP_SIZE)]
    sample = PretrainingBatch._make(jnp.concatenate(parts) for parts in zip(*batches, strict=True))
    for encoder, state in zip(config.encoders, states, strict=True):
        pretrained = build_pretrained(state.model, encoder, sample, languages, create_rng(config, encoder.name))
        write_atomically(paths.output_directory / f"encoder-{encoder.name}.npz", pretrained.to_bytes())
    write_speech_synthesis_assets(shards, source, paths.output_directory, progress)

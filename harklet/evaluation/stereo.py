"""Reloading a data set in stereo, for a model with two microphones."""

from dataclasses import replace
from functools import cache

from harklet_core.audio import read_audio
from harklet_core.data.dataset import Dataset


def reload_in_stereo(dataset: Dataset) -> Dataset:
    """Return `dataset` with both channels of each recording. The clips keep the boundaries found in the mono mix."""
    read_stereo = cache(lambda path: read_audio(path, dataset.rate, 2))
    clips = [replace(clip, samples=read_stereo(clip.path)[clip.start :][: len(clip.samples)]) for clip in dataset.clips]
    return replace(dataset, clips=clips, labelled={path: read_stereo(path) for path in dataset.labelled})

"""Inferring the speaker of each recording from its file name. No script fits the constants.

A supervision is the transcript and the speaker of a recording, or of a span of it.
"""

import re
from collections import Counter
from dataclasses import replace

from harklet_core.data.labels import extract_letters, unify_spellings
from harklet_core.data.listing import Supervision
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_count, format_truncated_list

DOMINANT_FRACTION = 0.8
"""A prefix is tied to a word if it has more than this fraction of the clips. That tolerates a misfiled clip."""
MIN_RECURRING_FRACTION = 0.1
"""The prefixes are speakers if this fraction of the clips have one that recurs across words. It is low because in
crowdsourced data most speakers may have only one clip."""
_INDEX_SUFFIX = re.compile(r"_\d{1,3}$")


def assign_speakers(
    supervisions: list[Supervision], pattern: str | None, diagnostics: list[Diagnostic]
) -> list[Supervision]:
    """Return `supervisions` with their speakers, and append to `diagnostics` where those came from.

    The source is the regular expression `pattern` if it is given, or else the manifest's speaker column, or else the
    prefixes of the file names. Raises HarkletError if `pattern` is invalid or matches no file.
    """
    if pattern is not None:
        speakers, source = _match_speakers(supervisions, pattern), "--speaker-pattern"
    elif any(supervision.speaker for supervision in supervisions):
        speakers, source = [supervision.speaker for supervision in supervisions], "the table"
    else:
        speakers, source = _infer_speakers_from_prefixes(supervisions), "the text before the first '_' of each name"
    speakers = [name or None for name in unify_spellings([name or "" for name in speakers], diagnostics)]
    assigned = [replace(supervision, speaker=name) for supervision, name in zip(supervisions, speakers, strict=True)]
    if names := sorted(set(filter(None, speakers))):
        count = format_count(len(names), "speaker")
        diagnostics.append(Diagnostic(f"Took {count} from {source}: {format_truncated_list(names, 3)}."))
        if paths := [supervision.path for supervision in assigned if not supervision.speaker]:
            count = format_count(len(paths), "recording")
            diagnostics.append(create_warning(f"no speaker for {count}: {format_truncated_list(paths, 3)}."))
    else:
        message = "The file names don't identify the speakers. Name files SPEAKER_1.wav, or give --speaker-pattern."
        diagnostics.append(Diagnostic(message))
    return assigned


def _match_speakers(supervisions: list[Supervision], pattern: str) -> list[str | None]:
    """Return the first group of `pattern`, or its whole match, in each file name, or in each path if it has a "/"."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise HarkletError(f"--speaker-pattern '{pattern}' is not a regular expression: {error}") from error
    paths = [supervision.path for supervision in supervisions]
    matches = [regex.search(path.as_posix() if "/" in pattern else path.name) for path in paths]
    speakers = [(match[min(1, regex.groups)] or None) if match else None for match in matches]
    require(any(speakers), f"--speaker-pattern '{pattern}' matches none of the names, such as {paths[0].name}")
    return speakers


def _infer_speakers_from_prefixes(supervisions: list[Supervision]) -> list[str | None]:
    """Return the text before the first "_" of each file name, or all None if those are words or indices."""
    stems = [supervision.path.stem for supervision in supervisions]
    prefixes = [(stem.partition("_")[0] or None) if "_" in stem else None for stem in stems]
    prefixed = [
        replace(supervision, speaker=prefix)
        for supervision, prefix in zip(supervisions, prefixes, strict=True)
        if prefix
    ]
    pair_counts = Counter((supervision.speaker or "", supervision.text) for supervision in prefixed)
    if _are_prefixes_indices(pair_counts, prefixed):
        return [None] * len(supervisions)
    prefix_counts = Counter(supervision.speaker for supervision in prefixed)
    word_counts = Counter(supervision.text for supervision in supervisions)
    single_word_prefixes = {
        prefix for (prefix, _), count in pair_counts.items() if count > DOMINANT_FRACTION * prefix_counts[prefix]
    }
    recurring_count = sum(supervision.speaker not in single_word_prefixes for supervision in prefixed)
    if recurring_count >= MIN_RECURRING_FRACTION * len(supervisions):
        return prefixes

    def is_speaker_name(prefix: str, word: str) -> bool:
        """Return whether `prefix` is neither the name of `word` nor a code that stands for it."""
        prefix_letters, word_letters = extract_letters(prefix), extract_letters(word)
        if word_letters.startswith(prefix_letters) or (
            len(word_letters) > 2 and prefix_letters.startswith(word_letters)
        ):
            return False
        if len(word_counts) == 1:
            return len(prefix_counts) > 1 or not prefix.isdigit()
        return pair_counts[prefix, word] <= DOMINANT_FRACTION * word_counts[word]

    # Few prefixes recur across words, so they are speakers only if most names have the form SPEAKER_INDEX.
    named_count = sum(count for (prefix, word), count in pair_counts.items() if is_speaker_name(prefix, word))
    indexed_count = sum(bool(_INDEX_SUFFIX.search(supervision.path.stem)) for supervision in prefixed)
    are_speakers = 2 * indexed_count > len(prefixed) and 2 * named_count > len(supervisions)
    return prefixes if are_speakers else [None] * len(supervisions)


def _are_prefixes_indices(pair_counts: Counter[tuple[str, str]], prefixed: list[Supervision]) -> bool:
    """Return whether the prefixes of `prefixed` are utterance indices. `pair_counts` counts each (prefix, word).

    They are if each is an integer that occurs once per word, unless the suffixes are the indices, as in 01_nohash_0.
    """
    if not all(prefix.isdigit() and count == 1 for (prefix, _), count in pair_counts.items()):
        return False
    stems = [(supervision.text, supervision.path.stem) for supervision in prefixed]
    infixes = {(word, stem.split("_", 1)[1].rpartition("_")[0]) for word, stem in stems}
    has_index_suffixes = all(_INDEX_SUFFIX.search(stem) for _, stem in stems)
    return not has_index_suffixes or len(infixes) > len({word for word, _ in stems})

"""Builds the state lexicon of a phrase model, in the pretrained phones or in a lexicon's custom phone set.

A state lexicon maps each word to the context-dependent HMM states of each of its pronunciations.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from decimal import Decimal
from itertools import chain

from harklet_core.data.labels import normalize_label
from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_truncated_list
from harklet_core.text import normalize_text, split_at_spaces, strip_punctuation, tokenize_text
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.graph.neighbors import NeighborPair, sample_neighbors
from harklet_trainer.graph.number_connectors import correct_number_connectors
from harklet_trainer.graph.units import StateLexicon, expand_custom_phones, expand_pretrained_phones
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, WordGraph
from harklet_trainer.text.alphabets import strip_stress
from harklet_trainer.text.g2p import MAX_PRONUNCIATIONS, G2PConverter, IpaPronunciation
from harklet_trainer.text.lexicon import Lexicon, split_transcript
from harklet_trainer.text.numbers import parse_number, spell_number
from harklet_trainer.text.phones import UNKNOWN_WORD, WordPhones
from harklet_trainer.text.verbalization import convert_to_lower_case, is_in_capitals
from harklet_trainer.text.voices import select_voice

MAX_CUSTOM_PHONES = 300
MAX_NEXT_WORDS = 3
"""The following words in whose context a word is converted to phones, since its pronunciation may depend on them."""
MAX_CONTEXTS = 24
"""The pairs of neighbors from the word graph over which a word's cross-word contexts are averaged."""
EXTRA_CONTEXTS: list[tuple[WordPhones, WordPhones]] = [((), ())] * 2 + [(UNKNOWN_WORD, UNKNOWN_WORD)] * 2
"""Silence and unknown words, which are added to every word's neighbors, since a speaker may pause anywhere."""


def build_pretrained_state_lexicon(
    converter: G2PConverter, word_graph: WordGraph, texts: Sequence[str]
) -> tuple[StateLexicon, dict[str, list[IpaPronunciation]]]:
    """Return the states and the IPA pronunciations of the words of `word_graph` and `texts`, by `find_lexicon_keys`.

    A word's cross-word contexts are its neighbors there. Raises HarkletError if `converter` can't pronounce a word.
    """
    locations = dict.fromkeys(texts, "") | {arc.word: arc.source_location for arc in reversed(word_graph.arcs)}
    written_forms = _collect_written_forms(converter, word_graph, texts)
    all_keys = written_forms.keys() | converter.lexicon.keys()
    keys_by_label = {label: find_lexicon_keys(label, all_keys) for label in locations}
    neighbors: dict[str, list[NeighborPair]] = defaultdict(list)
    for label, pairs in (dict.fromkeys(texts, ((None, None),)) | sample_neighbors(word_graph)).items():
        for left, right in pairs:
            padded_keys = [left and keys_by_label[left][-1], *keys_by_label[label], right and keys_by_label[right][0]]
            for index, key in enumerate(keys_by_label[label]):
                neighbors[key].append((padded_keys[index], padded_keys[index + 2]))

    ipa_pronunciations = {}
    for label, location in locations.items():
        for key in keys_by_label[label]:
            if key not in ipa_pronunciations:
                next_words = list(
                    dict.fromkeys(written_forms.get(right, right) for _, right in neighbors[key] if right)
                )
                text = written_forms.get(key, key)
                ipa_pronunciations[key] = converter.list_pronunciations(text, location, next_words[:MAX_NEXT_WORDS])
    ipa_pronunciations = correct_number_connectors(ipa_pronunciations, word_graph, converter, texts)

    # All pretrained encoders have the same language IDs, and the smallest loads fastest.
    language_id = load_pretrained("micro", 16000).get_language_id(converter.language)
    phones: dict[str | None, WordPhones] = {None: ()} | {key: ipa[0].phones for key, ipa in ipa_pronunciations.items()}
    state_lexicon = {}
    for key, alternatives in ipa_pronunciations.items():
        contexts = [(phones[left], phones[right]) for left, right in neighbors[key][-MAX_CONTEXTS:]] + EXTRA_CONTEXTS
        state_lexicon[key] = [expand_pretrained_phones(ipa.words, language_id, contexts) for ipa in alternatives]
    return state_lexicon, ipa_pronunciations


def find_lexicon_keys(label: str, keys: Container[str]) -> list[str]:
    """Return the key of each word of `label`: its normalized text, or the word in capitals if that is in `keys` too.

    So "IT" and "it" have separate pronunciations in a grammar that has both.
    """
    capitalized = {normalize_label(word): word for word in tokenize_text(label) if word.isupper() and word in keys}
    return [capitalized.get(word, word) for word in split_transcript(label, keys)]


def filter_custom_lexicon(lexicon: Lexicon, recorded_words: Collection[str], lexicon_name: str) -> Lexicon:
    """Return the pronunciations of `lexicon` whose phones all occur in `recorded_words`, without stress digits.

    Raises HarkletError, which names `lexicon_name`, if those words have too many different phones.
    """
    unstressed = {
        word: list(dict.fromkeys(tuple(map(strip_stress, pronunciation)) for pronunciation in alternatives))
        for word, alternatives in lexicon.items()
    }
    phones = {phone for word in recorded_words for pronunciation in unstressed[word] for phone in pronunciation}
    require(
        len(phones) <= MAX_CUSTOM_PHONES,
        f"{lexicon_name} has {len(phones)} different phones, but the limit is {MAX_CUSTOM_PHONES}",
    )
    trainable = {word: list(filter(phones.issuperset, alternatives)) for word, alternatives in unstressed.items()}
    return {word: alternatives for word, alternatives in trainable.items() if alternatives}


def build_custom_state_lexicon(
    lexicon: Lexicon, filtered_lexicon: Lexicon, locations: Mapping[str, str], lexicon_name: str
) -> StateLexicon:
    """Return the states of each word of `locations`, from `filtered_lexicon`, the result of `filter_custom_lexicon`.

    Raises HarkletError, with the word's source location, if `lexicon` lacks it or one of its phones is not recorded.
    """
    for word, location in locations.items():
        if word not in filtered_lexicon:
            require(word in lexicon, f"{location}: the word '{word}' is not in {lexicon_name}")
            pronunciations = chain.from_iterable(filtered_lexicon.values())
            recorded_phones = set(chain.from_iterable(pronunciations))
            missing = format_truncated_list(
                [phone for phone in lexicon[word][0] if strip_stress(phone) not in recorded_phones], 1
            )
            raise HarkletError(f"{location}: '{word}' needs the phone {missing}, which is in no recorded word")
    return {word: list(map(expand_custom_phones, filtered_lexicon[word][:MAX_PRONUNCIATIONS])) for word in locations}


def _collect_written_forms(converter: G2PConverter, word_graph: WordGraph, texts: Sequence[str]) -> dict[str, str]:
    """Return the text to pronounce for each key of `find_lexicon_keys`, except for lexicon entries of several words.

    Capitals mark an abbreviation only in a text or a graph that is not entirely in capitals.
    """
    voice, written_forms = select_voice(converter.language), dict[str, str]()
    graph_labels = list(dict.fromkeys(arc.word for arc in word_graph.arcs))
    sources = [([text], is_in_capitals([text])) for text in texts]
    sources.append((graph_labels, _is_graph_in_capitals(word_graph, converter.language)))
    for labels, ignores_capitals in sources:
        forms: dict[str, dict[str, None]] = defaultdict(dict)
        for label in labels:
            is_lowered = ignores_capitals or is_in_capitals([label])
            entries = split_transcript(label, converter.lexicon)
            for word in split_at_spaces(normalize_text(label)):
                if normalize_label(word) in entries:
                    forms[normalize_label(word)][convert_to_lower_case(word, voice) if is_lowered else word] = None
        for key, words in forms.items():
            written_forms[key] = min(words, key=str.isupper)
            if labels is graph_labels and not written_forms[key].isupper() and key not in converter.lexicon:
                written_forms |= {strip_punctuation(word): word for word in words if word.isupper()}
    return written_forms


def _is_graph_in_capitals(word_graph: WordGraph, language_tag: str) -> bool:
    """Return whether the user wrote `word_graph` in capitals. The lower-case number words of ranges don't count."""
    arcs = [arc for arc in word_graph.arcs if arc.source_location != "--say"] or word_graph.arcs
    labels = {arc.word for arc in arcs}
    if not any(map(str.isupper, labels)):
        return False
    sample_numbers = (105, 2_000_005, Decimal("-1.5"))
    connectors = {word for value in sample_numbers for form in spell_number(value, language_tag) for word in form}
    user_labels = [
        label
        for label in labels
        if not label.islower() or (label not in connectors and parse_number(label, language_tag) is None)
    ]
    is_sequence = any(arc.source != START_NODE or arc.target != END_NODE for arc in word_graph.arcs)
    return is_in_capitals([" ".join(user_labels)] if is_sequence else user_labels)

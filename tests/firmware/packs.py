"""Modified and corrupted packs (serialized vocabularies), for the tests of kws_load."""

import os
import struct
import zlib
from dataclasses import replace

import numpy as np

from harklet import pack
from harklet_codegen.vocabulary import build_vocabulary, parse_struct_layout
from harklet_core.graph import Graph

MUTANT_COUNT = int(os.environ.get("HARKLET_FUZZ_PACKS", 2000))
VOCABULARY_OFFSET = 28


def update_checksum(content):
    """Return the pack `content` with a valid CRC-32 in its last four bytes."""
    return bytes(content[:-4]) + struct.pack("<I", zlib.crc32(content[:-4]))


def replace_uint32(content, offset, value):
    """Return the pack `content` with `value` at `offset`, and with a valid checksum."""
    return update_checksum(content[:offset] + struct.pack("<I", value) + content[offset + 4 :])


def build_uppercase_model(model, copies=1):
    """Return `model` with its words in reverse order, labeled in upper case, and repeated `copies` times."""
    word_count = len(model.words)
    words = tuple(word.upper() + "!" * copy for copy in range(copies) for word in reversed(model.words))
    chains = tuple(
        replace(chain, word=word_count * (copy + 1) - 1 - chain.word)
        for copy in range(copies)
        for chain in model.graph.chains
    )
    decision = replace(model.decision, thresholds=model.decision.thresholds[::-1] * copies)
    return replace(model, words=words, graph=Graph(chains), decision=decision)


def generate_mutants(model, rng):
    """Yield MUTANT_COUNT copies of the pack of `model`, each with up to three 16-bit values changed.

    Most changes are in the headers, the graph and the labels. 10% of the copies are truncated, and 98% have a valid
    checksum.
    """
    content, vocabulary = pack(model), build_vocabulary(model)
    header_span = VOCABULARY_OFFSET, parse_struct_layout("kws_vocabulary_t").itemsize
    spans = [(0, VOCABULARY_OFFSET), (0, len(content)), *[header_span] * 4]
    spans += [
        (VOCABULARY_OFFSET + vocabulary.offsets[name], part.items.nbytes) for name, part in vocabulary.parts.items()
    ]
    names_offset = VOCABULARY_OFFSET + len(vocabulary.to_bytes())
    spans.append((names_offset, len(content) - names_offset))
    for _ in range(MUTANT_COUNT):
        halfwords = np.frombuffer(content, "<u2").copy()
        for start, size in rng.choice(spans, rng.integers(1, 4)):
            index = (start + rng.integers(size)) // 2
            nearby = int(halfwords[index]) + rng.choice([-4, -2, -1, 1, 2, 4])
            values = [0, 1, 255, 32767, 32768, 65535, nearby, nearby, nearby, rng.integers(65536), rng.integers(99)]
            halfwords[index] = rng.choice(values) % 65536
        mutant = halfwords.tobytes()
        if rng.random() < 0.1:  # Truncate it, and update the size fields of the pack and of its section to match.
            size = 4 * int(rng.integers(9, len(content) // 4))
            mutant = replace_uint32(replace_uint32(mutant[:size], 8, size), 24, size - 32)
        yield update_checksum(mutant) if rng.random() < 0.98 else mutant

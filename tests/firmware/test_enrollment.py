"""On-device enrollment: through the C API in one audio stream, and against the reference on varied audio.

TEACH starts the enrollment of a word ID, TAKE records one utterance, and TAKE_RESULT prints its result. LEARN writes
and loads a pack (a serialized vocabulary) with the new word, and FORGET one without a word. A chain is the
left-to-right HMM of one variant of a word, and `head.ceiling` is the upper limit of the GMM scores.
"""

from dataclasses import replace

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Loadable, apply_numbers, blank_model, pack, read_audio
from harklet_codegen.pack import apply_enrollment_pack
from harklet_core.results import Result
from harklet_simulator.block_log import BlockLog
from harklet_simulator.emulator import EmulatedDevice
from harklet_simulator.enrollment import Enroller
from harklet_simulator.host import HostDevice
from harklet_simulator.profiler import Profiler
from harklet_simulator.reference.enrollment import ReferenceEnroller

from ..simulator.models import generate_stress_audio, generate_stress_signals
from .drivers import (
    FEED,
    FLUSH,
    FORGET,
    LEARN,
    LOAD,
    SEARCH,
    SET_FLASH_SIZE,
    SET_THRESHOLD,
    SKIP,
    TAKE,
    TAKE_RESULT,
    TEACH,
    build_loader,
)
from .packs import MUTANT_COUNT, generate_mutants, update_checksum

SAMPLE_RATE = 16000
# The arguments of loader.c's LEARN: an empty label, the label ENROLLED, or the word's current label.
EMPTY_LABEL, NEW_LABEL, KEEP_LABEL = range(3)
ENROLLED = "enrolled"
PACK_BODY = slice(20, -4)
"""The bytes to compare. They exclude the encoder's hash, which the host's engine doesn't write, and the checksum."""


def embed_in_noise(samples, noise_level=8):
    """Return `samples` padded by one second on each side, plus white noise of `noise_level` LSB RMS."""
    padded = np.pad(samples, SAMPLE_RATE)
    return (padded + np.random.default_rng(0).normal(0, noise_level, len(padded))).clip(-32768, 32767).astype(np.int16)


@pytest.fixture(scope="module")
def read_digit(speech):
    """`read_digit("six", 2)` returns utterance 2 of one speaker, normalized to a peak of 8000 times `gain`."""

    def read(word, index, gain=1):
        samples = read_audio(speech / f"digits/train/{word}/jackson_{10 + index}.flac", SAMPLE_RATE)
        return samples * (gain * 8000 / abs(samples).max())

    return read


@pytest.fixture(scope="module")
def run_loader(model, tool):
    """Runs calls on the `ready` model, with capacity for one enrolled word. Each event is reduced to its label."""
    run = build_loader(model, Loadable(words=10, states=125, teaches=True), tool("gcc"))
    return lambda *calls: [item if isinstance(item, str) else item[0] for item in run(*calls)]


def create_feed(samples, noise_level=8):
    return FEED, embed_in_noise(samples, noise_level).tobytes()


def create_utterance_calls(*utterances, noise_level=8):
    """Return the calls that record each of `utterances`, and print its result."""
    return [call for samples in utterances for call in ((TAKE, 1), create_feed(samples, noise_level), (TAKE_RESULT, 0))]


def create_enrollment_calls(read_digit, word, word_id, noise_level=8):
    """Return the calls that enroll three utterances of `word` as `word_id`. They print five results."""
    utterances = [read_digit(word, index) for index in range(3)]
    return [(TEACH, word_id), *create_utterance_calls(*utterances, noise_level=noise_level), (LEARN, NEW_LABEL)]


@pytest.mark.parametrize("noise_level", [8, 250], ids=["quiet", "noisy"])
def test_word_is_enrolled_from_three_utterances_and_then_removed(run_loader, read_digit, noise_level):
    six, seven = (create_feed(read_digit(word, 5), noise_level) for word in ("six", "seven"))
    enrollment = create_enrollment_calls(read_digit, "seven", 9, noise_level)
    assert run_loader(seven, *enrollment, six, seven, (FORGET, 9), seven) == [*["OK"] * 5, ENROLLED, "OK"]


def test_events_are_suppressed_only_while_recording_an_utterance(run_loader, read_digit, speech):
    samples = read_audio(min(speech.glob("commands/dev/yes/*")), SAMPLE_RATE)
    yes, enrollment = create_feed(samples), create_enrollment_calls(read_digit, "six", 8)
    actual = run_loader(
        yes, (TEACH, 8), *create_utterance_calls(samples), yes, (TAKE, 1), (TAKE, 0), yes, *enrollment, yes
    )
    assert actual == ["yes", "OK", "OK", "yes", "yes", *["OK"] * 5, "yes"]


def test_invalid_utterances_are_rejected_without_affecting_enrollment(run_loader, read_digit):
    invalid = {
        "TAKE_SILENT": np.r_[np.zeros(SAMPLE_RATE), 20000, -20000, np.zeros(3 * SAMPLE_RATE)],
        "TAKE_CLIPPED": read_digit("seven", 3, gain=40),
        "TAKE_TOO_LONG": np.concatenate(
            [read_digit(word, 0) for word in ("one", "two", "three", "four", "five", "nine")]
        ),
        "TAKE_UNLIKE": read_digit("two", 0),
    }
    first, second, third = (read_digit("seven", index) for index in range(3))
    calls = create_utterance_calls(first, second, *invalid.values(), third)
    actual = run_loader((TEACH, 8), *calls, (LEARN, NEW_LABEL), create_feed(read_digit("seven", 5)))
    assert actual == [*["OK"] * 3, *invalid, "OK", "OK", ENROLLED]


def test_dissimilar_second_utterance_replaces_first(run_loader, read_digit):
    calls = create_utterance_calls(read_digit("two", 0), *(read_digit("seven", index) for index in range(3)))
    two, seven = (create_feed(read_digit(word, 5)) for word in ("two", "seven"))
    actual = run_loader((TEACH, 8), *calls, (LEARN, NEW_LABEL), two, seven)
    assert actual == ["OK", "OK", "TAKE_UNLIKE", "OK", "OK", "OK", ENROLLED]


def test_utterance_recording_continues_after_skip_and_ends_at_flush(run_loader, read_digit):
    partial_word = FEED, embed_in_noise(read_digit("seven", 0))[: SAMPLE_RATE + 4000].tobytes()
    calls = (TAKE, 1), partial_word, (SKIP, 100), (TAKE_RESULT, 0), (FLUSH, 0), (TAKE_RESULT, 0)
    assert run_loader((TEACH, 8), *calls, (LEARN, NEW_LABEL)) == ["OK", "LISTENING", "TAKE_SILENT", "NO_TAKES"]


def test_homophone_is_rejected_but_same_word_id_can_be_enrolled_again(run_loader, read_digit):
    calls = [call for word_id in (8, 9, 8) for call in create_enrollment_calls(read_digit, "seven", word_id)]
    actual = run_loader(*calls, create_feed(read_digit("seven", 5)))
    assert actual == [*["OK"] * 9, "SOUNDS_LIKE_ANOTHER", *["OK"] * 5, ENROLLED]


def test_trained_word_survives_unmatched_utterances_unless_label_changes(run_loader, model, read_digit, speech):
    stop = create_feed(read_audio(min(speech.glob("commands/dev/stop/*")), SAMPLE_RATE))
    seven = create_feed(read_digit("seven", 5))
    enrollment = create_enrollment_calls(read_digit, "seven", model.words.index("stop"))[:-1]
    assert run_loader(*enrollment, (LEARN, KEEP_LABEL), stop, seven) == [*["OK"] * 5, "stop", "stop"]
    assert run_loader(*enrollment, (LEARN, NEW_LABEL), stop, seven) == [*["OK"] * 5, ENROLLED]


def test_device_written_pack_is_rejected_by_firmware_with_other_word_ids(run_loader, model):
    renumbered, original = apply_numbers(model, {"word": {"yes": 0}}), pack(model)
    written = Enroller(HostDevice(renumbered)).remove_word(1)
    with_encoder_hash = update_checksum(original[:8] + written[8:12] + original[12:20] + written[20:])
    assert run_loader((LOAD, with_encoder_hash)) == ["PACK_OTHER_NUMBERS"]


@pytest.mark.parametrize("ceiling", [250, 1000])
def test_repeated_enrollment_equals_reference(ceiling, read_digit):
    """The same utterances add nothing, another word adds a variant, and another label replaces all variants."""
    model, chain_counts = blank_model(SAMPLE_RATE, "micro"), []
    model = replace(model, head=replace(model.head, ceiling=ceiling))
    for word, label in ("seven", "a"), ("seven", "a"), ("two", "a"), ("four", "a"), ("seven", "b"):
        enrollers = Enroller(HostDevice(model)), ReferenceEnroller(model)
        for enroller in enrollers:
            enroller.start_enrollment(0, is_single_speaker=True)
            results = [enroller.add_utterance(embed_in_noise(read_digit(word, index))) for index in range(2)]
            assert results == [Result.OK] * 2
        written, expected = (enroller.enroll_word(label) for enroller in enrollers)
        assert written[PACK_BODY] == pack(expected)[PACK_BODY]
        chain_counts.append(len(expected.graph.chains))
        model = expected.with_threshold(600 if len(expected.graph.chains) == 2 else 192)
    assert chain_counts == [1, 1, 2, 3, 1]


def test_failed_enrollment_calls_keep_vocabulary(run_loader, read_digit):
    invalid_word_ids = (TEACH, -1), (TEACH, 10), (LEARN, NEW_LABEL), (FORGET, 8), (FORGET, -1)
    actual = run_loader(
        *invalid_word_ids,
        *create_enrollment_calls(read_digit, "seven", 8),
        (LEARN, EMPTY_LABEL),
        (SET_FLASH_SIZE, 2000),
        (FORGET, 8),
        *create_enrollment_calls(read_digit, "six", 9),
        create_feed(read_digit("seven", 5)),
    )
    assert actual == [*["BAD_WORD"] * 5, *["OK"] * 5, "BAD_WORD", "WRITE_FAILED", *["OK"] * 4, "NO_ROOM", ENROLLED]


@pytest.mark.parametrize(("size", "rate"), [("small", 16000), ("micro", 8000)])
def test_results_and_packs_equal_reference_on_varied_audio(size, rate, speech):
    model, rng, results = blank_model(rate, size), np.random.default_rng(0), set()
    clips = [read_audio(path, rate) for path in sorted(speech.glob("digits/train/s*/*_10.flac"))]
    stress_signals = generate_stress_signals(rng, rate).values()
    recordings = [*clips, *stress_signals, generate_stress_audio(0, rate), np.concatenate(clips[:6])]
    for word_id in (2, 0, 2, 2, 1, 0):
        enrollers = Enroller(HostDevice(model)), ReferenceEnroller(model)
        for enroller in enrollers:
            enroller.start_enrollment(word_id, is_single_speaker=word_id == 0)
        for index in rng.permutation(len(recordings))[:7]:
            padding = (rate * rng.choice([0, 0, 0.1, 0.7, 4.8], 2) * [1, 0.2]).astype(int)
            scaled = recordings[index] * 10 ** rng.uniform(-1.5, 0.5)
            samples = np.pad(scaled, padding).clip(-32768, 32767).astype(np.int16)
            (result,) = {enroller.add_utterance(samples) for enroller in enrollers}
            results.add(result)
        written, expected = (enroller.enroll_word(f"word {word_id}") for enroller in enrollers)
        if isinstance(expected, Result):
            assert written == expected
        else:
            model = apply_enrollment_pack(model, written)
            assert written[PACK_BODY] == pack(model)[PACK_BODY] == pack(expected)[PACK_BODY]
    assert len(model.labels) == 3 and len(results) == 5


def test_enrollment_on_mutated_packs_never_overflows_or_writes_invalid_pack(read_digit, tool):
    model = blank_model(SAMPLE_RATE, "micro")
    for word_id, word in enumerate(["one", "six"]):
        enroller = Enroller(HostDevice(model))
        enroller.start_enrollment(word_id, is_single_speaker=True)
        enroller.add_utterance(embed_in_noise(read_digit(word, 0)))
        model = apply_enrollment_pack(model, enroller.enroll_word(word))
    calls, six = [(SET_THRESHOLD, ACCEPT_ALL)], read_digit("six", 1).astype(np.int16).tobytes()
    for index, content in enumerate(generate_mutants(model, np.random.default_rng(0))):
        if index % 50 == 0:
            calls += [(TEACH, index % 3), (TAKE, 1), (FEED, six), (FLUSH, 0)]
        calls += [(LOAD, content), (LEARN, NEW_LABEL), (SEARCH, 5), (FORGET, index % 3), (SEARCH, 5)]
    assert build_loader(model, Loadable(3, 40, teaches=True), tool("gcc"))(*calls).count("OK") > MUTANT_COUNT


def test_enrollment_cost_on_m0plus_is_within_documented_limits(model, read_digit, tool):
    gcc, samples = tool("arm-none-eabi-gcc"), embed_in_noise(read_digit("seven", 0))
    devices = _, loadable, enrolling = [
        EmulatedDevice(model, "m0plus", cc=gcc, loadable=option)
        for option in (None, Loadable(), Loadable(teaches=True))
    ]
    recognition_instructions = [Profiler(device).profile_recording(samples).instructions.sum() for device in devices]
    assert max(recognition_instructions) <= 1.01 * recognition_instructions[0]
    assert enrolling.machine.flash_bytes - loadable.machine.flash_bytes <= 4096

    enroller = Enroller(enrolling)
    enroller.start_enrollment(8, is_single_speaker=True)
    assert enroller.add_utterance(samples) == Result.OK

    block_log = BlockLog(enrolling.machine)
    enrolling.recognize(samples)
    recognition_code_bytes = (block_log.pop_blocks() >> 32).sum()
    assert enroller.add_utterance(samples) == Result.OK
    written = enroller.enroll_word("x" * 44)
    assert (
        enrolling.call_function("kws_load", enrolling.state, enrolling.store_bytes(written), len(written)) == Result.OK
    )
    # This is an upper bound, because every instruction has at least two bytes.
    enrollment_instructions = ((block_log.pop_blocks() >> 32).sum() - recognition_code_bytes) / 2
    assert 0 < enrollment_instructions <= 1e6 and len(written) - len(pack(model)) <= 512
    loadable_ram, enrolling_ram = (
        device.state_bytes + device.machine.peak_stack_bytes for device in (loadable, enrolling)
    )
    assert enrolling_ram + enrolling.call_function("harness_get_lesson_size") - loadable_ram <= 3072

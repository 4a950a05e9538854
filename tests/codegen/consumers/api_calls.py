"""For MicroPython: the same calls as api_calls.rs, on the files that test_bindings.py writes."""

import gc
from array import array

import kws
import orders


def read_file(name):
    with open(name, "rb") as file:  # noqa: PTH123
        return file.read()


def print_events(events):
    for event in events:
        print(*event)


def get_error(method, *arguments):
    """Return the message of the error that `method` raises for `arguments`, or None."""
    try:
        method(*arguments)
    except (KeyError, ValueError) as error:
        return str(error)


audio = memoryview(array("h", read_file("audio.raw")))
for word, *_ in kws.Recognizer().feed(read_file("audio.raw")):
    print(word)

recognizer = kws.Recognizer()
recognizer.set_threshold(-32768)
print_events(recognizer.feed(audio[:9000]))
print(recognizer.level(), int(recognizer.in_speech()))
print_events(recognizer.skip(500))
for start in range(9500, len(audio), 333):
    print_events(recognizer.feed(audio[start : start + 333]))

recognizer = kws.Recognizer()
recognizer.enable("yes", False)
recognizer.set_word_threshold("stop", -32768)
recognizer.set_threshold(32767)
recognizer.set_word_threshold("yes", -32768)
print_events(recognizer.feed(audio))
assert recognizer.words()[-1] == "yes" and kws.SAMPLE_RATE == 16000
assert get_error(recognizer.enable, "maybe", True) == "maybe" and get_error(recognizer.set_threshold, 32768)
assert all(get_error(recognizer.feed, invalid) for invalid in (array("f", [0]), b"odd", memoryview(bytearray(3))[1:]))

recognizer = kws.Recognizer()
assert get_error(recognizer.load, read_file("other.pack")[:100]) == "PACK_CUT_SHORT" and get_error(recognizer.load, b"")
recognizer.load(read_file("other.pack"))
gc.collect()
allocations = [bytearray(1000) for _ in range(100)]  # These would overwrite the pack if it had been collected.
print_events(recognizer.feed(audio))

recognizer = kws.Recognizer()
assert get_error(recognizer.learn, "x") == get_error(recognizer.teach, 999, True) == "BAD_WORD"
recognizer.load(recognizer.forget("stop"))
recognizer.teach(9, False)
for start in range(48000, 96000, 16000):
    recognizer.take()
    assert not recognizer.take_done()
    print_events(recognizer.feed(audio[start : start + 16000]) + recognizer.flush())
    assert recognizer.take_done()
print(recognizer.take_count(), list(recognizer.learn("停")))

recognizer = orders.Recognizer()
recognizer.set_threshold(-32768)
for word, _, _, end, ends_phrase, tags, intent, slots in recognizer.feed(read_file("phrases.raw")) + recognizer.flush():
    print(word, end, int(ends_phrase), int("39" in tags), int(intent == "off"), len(slots))

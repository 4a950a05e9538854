"""An export as a Rust crate, and through a foreign function interface.

An export is the C library that is generated for a model. A pack is a binary vocabulary that it loads at run time.
"""

import ctypes
import dataclasses
import re
import shutil
from pathlib import Path

import pytest

import harklet
from harklet import ACCEPT_ALL, Recognizer
from harklet_codegen.pack import apply_enrollment_pack
from harklet_core.audio import simulate_delayed_stereo
from harklet_core.files import write_atomically
from harklet_simulator.enrollment import Enroller
from harklet_simulator.host import HostDevice

from ..simulator.models import build_random_model, generate_stress_audio, raise_thresholds
from ..test_docs import ROOT, iterate_code_blocks
from .building import CONSUMERS_DIRECTORY, STRICT_FLAGS, run_command

DEBIAN_CRATES = Path("/usr/share/cargo/registry")


def enroll_reference_pack(model, utterances):
    """Return the pack that the host build writes after the enrollment calls of consumers/api_calls.*."""
    device = HostDevice(harklet.learn(model, forget=["stop"]))
    device.reset = lambda: None  # Those programs don't reset the recognizer between utterances.
    enroller = Enroller(device)
    enroller.start_enrollment(9, is_single_speaker=False)
    for utterance in utterances:
        enroller.add_utterance(utterance)
    # The host's engine doesn't write the encoder's hash, so the pack is rebuilt.
    return harklet.pack(apply_enrollment_pack(model, enroller.enroll_word("停")))


def prepare_api_calls(directory, model, keyword_audio):
    """Write the exports and inputs of consumers/api_calls.* to `directory`, and return their expected output lines."""
    phrase_model = build_random_model(26)
    other_model = dataclasses.replace(raise_thresholds(model, 9), words=tuple("一二三四五六七八"))
    phrase_audio = generate_stress_audio(26, phrase_model.front_end.sample_rate)
    harklet.export(model, directory / "kws", loadable=harklet.Loadable(teaches=True))
    harklet.export(phrase_model, directory / "orders", name="orders", loadable=True)
    harklet.export(harklet.learn(model, forget=["down"]), directory / "fixed", name="fixed")
    for name, content in {
        "audio.raw": keyword_audio,
        "phrases.raw": phrase_audio,
        "other.pack": harklet.pack(other_model),
    }.items():
        (directory / name).write_bytes(bytes(content))

    def format_events(events):
        return [f"{e.word} {e.confidence} {e.start} {e.end}" for e in events]

    recognizer, phrase_events = (
        Recognizer(model, ACCEPT_ALL),
        Recognizer(phrase_model, ACCEPT_ALL).recognize(phrase_audio),
    )
    sections = [
        [event.word for event in Recognizer(model).feed(keyword_audio)],
        [*format_events(recognizer.feed(keyword_audio[:9000])), f"{recognizer.level} {recognizer.in_speech:d}"],
        format_events(recognizer.skip(500) + recognizer.feed(keyword_audio[9500:])),
        format_events(event for event in Recognizer(model, ACCEPT_ALL).feed(keyword_audio) if event.word == "stop"),
        format_events(Recognizer(other_model).feed(keyword_audio)),
        [f"3 {list(enroll_reference_pack(model, keyword_audio[48000:96000].reshape(3, -1)))}"],
        [
            f"{e.word} {e.end} {e.ends_phrase:d} {'39' in e.tags:d} {e.intent == 'off':d} {len(e.slots)}"
            for e in phrase_events
        ],
    ]
    assert (
        all(sections)
        and any("39" in event.tags for event in phrase_events)
        and any(event.slots for event in phrase_events)
    )
    return [line for section in sections for line in section]


@pytest.fixture(scope="module")
def run_cargo(tool, tmp_path_factory):
    """`run_cargo(directory, *arguments)` returns cargo's output. One target directory saves rebuilding the cc crate."""
    if not (tool("cargo") and any(DEBIAN_CRATES.glob("cc-*"))):
        pytest.skip("needs Debian's librust-cc-dev")
    options = "--offline", "--config", "profile.dev.debug=false", "--target-dir", tmp_path_factory.mktemp("target")
    return lambda directory, *arguments: run_command(tool("cargo"), *arguments, *options, cwd=directory)


def write_package(directory, exports):
    """Write a Cargo package that builds offline and depends on the `exports`, subdirectories of `directory`."""
    files = {
        "src/main.rs": "",
        "Cargo.toml": '[package]\nname = "consumer"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
        + "".join(f'{name}.path = "{name}"\n' for name in exports),
        ".cargo/config.toml": f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{DEBIAN_CRATES}"\n'
        'build.rustflags = ["-Dwarnings"]\n',
    }
    for name, text in files.items():
        write_atomically(directory / name, text.encode())


def test_the_rust_crate_gives_the_hosts_events(model, keyword_audio, run_cargo, tmp_path):
    write_package(tmp_path, ["kws", "orders", "fixed"])
    expected = prepare_api_calls(tmp_path, model, keyword_audio)
    [example] = [text for _, name, text, _ in iterate_code_blocks(ROOT / "docs/bindings.md") if name == "src/listen.rs"]
    (tmp_path / "src/listen.rs").write_text(example, encoding="utf-8")
    shutil.copy(CONSUMERS_DIRECTORY / "api_calls.rs", tmp_path / "src/main.rs")
    assert run_cargo(tmp_path, "run").splitlines() == expected
    # A second panic handler is an error, so this shows that the crates don't link std, which has one.
    no_std_source = (
        "#![no_std]\nextern crate kws;\n#[panic_handler]\nfn halt(_: &core::panic::PanicInfo) -> ! { loop {} }\n"
    )
    (tmp_path / "src/lib.rs").write_text(no_std_source)
    run_cargo(tmp_path, "build", "--lib")


def test_the_library_works_through_ctypes_without_a_header(model, keyword_audio, tool, tmp_path):
    harklet.export(model, tmp_path)
    flags = [*STRICT_FLAGS, "-Wmissing-prototypes", "-shared", "-fPIC"]
    run_command(tool("gcc"), *flags, *tmp_path.glob("src/*.c"), "-o", tmp_path / "kws.so")
    library = ctypes.CDLL(tmp_path / "kws.so")
    helpers = re.findall(r"(kws_\w+)\(.*\)\n\{", (tmp_path / "src/kws_audio.h").read_text())
    assert len(helpers) >= 10 and all(hasattr(library, name) for name in helpers)

    events, canary = [], b"\xa5" * 8
    on_word = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int16))(lambda event: events.append(event[:2]))
    state, queue = (
        ctypes.create_string_buffer(bytes(size) + canary) for size in (library.kws_size(), library.kws_queue_size())
    )
    storage = (ctypes.c_int16 * (len(keyword_audio) + 1))()
    library.kws_init(state, on_word, None)
    library.kws_queue_init(queue, storage, ctypes.c_size_t(len(storage)))
    for sample in keyword_audio.tolist():
        library.kws_queue_put(queue, sample)
    assert library.kws_queue_feed(queue, state) == 0 and library.kws_sample_rate() == 16000
    assert events == [[model.words.index(e.word), e.confidence] for e in Recognizer(model).feed(keyword_audio)] != []
    assert state.raw[-9:-1] == queue.raw[-9:-1] == canary


def test_the_rust_crate_gives_the_hosts_events_with_two_microphones(model, keyword_audio, run_cargo, tmp_path):
    stereo, samples = model.with_array(harklet.MicrophoneArray(60)), simulate_delayed_stereo(keyword_audio)
    harklet.export(stereo, tmp_path / "kws")
    (tmp_path / "audio.raw").write_bytes(samples.tobytes())
    write_package(tmp_path, ["kws"])
    shutil.copy(CONSUMERS_DIRECTORY / "stereo.rs", tmp_path / "src/main.rs")
    expected = [f"{e.word} {e.confidence} {e.end} {e.direction}" for e in Recognizer(stereo).feed(samples)]
    assert expected and run_cargo(tmp_path, "run").splitlines() == expected

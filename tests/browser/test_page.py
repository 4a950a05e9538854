"""The web page that `harklet try` writes, in Chromium, with a recording as its microphone.

The page runs the recognizer as WebAssembly. The host build is the same C, compiled natively and run by `Recognizer`.
"""

import dataclasses
import re
import wave
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import harklet
from harklet import ACCEPT_ALL, Event, Recognizer
from harklet.cli.output import format_event_details
from harklet_core.audio import encode_wav

from ..simulator.models import build_random_model, generate_stress_audio

WORDS = "yes", "left", "stop"
LABELS = ("</script><b>", "开灯", "<img src=x>", "&amp;", "{{ 1 }} \"a' \\", "<!--<script>", "قف", "${yes}")
# Each word in the table, oldest first, as the fields of an Event.
READ_EVENTS = """() => [...document.querySelectorAll("#rows tr")].reverse().flatMap(row =>
    [...row.querySelectorAll(".word")].map((word, index, all) => {
        const tags = [], confidence = +row.querySelector(".confidence").textContent;
        for (let node = word; (node = node.nextElementSibling)?.className == "tag"; ) tags.push(node.textContent);
        return [word.textContent, confidence, +word.dataset.start, +word.dataset.end, index == all.length - 1, tags];
    }))"""
# Until `hasOutput` is set, a context behaves as Firefox's with no output device: `resume` never resolves.
CONTROLLED_AUDIO_CONTEXT = """() => {
    window.AudioContext = class extends AudioContext {
        constructor() { super(); window.latestContext = this; this.suspend(); }
        resume() { return window.hasOutput ? super.resume() : new Promise(() => {}); }
    };
}"""
# Exposes the page's most recent AudioWorkletNode as `latestNode`.
EXPOSE_WORKLET_NODE = """() => {
    window.AudioWorkletNode = class extends AudioWorkletNode {
        constructor(...parameters) { super(...parameters); window.latestNode = this; }
    };
}"""

expect.set_options(timeout=60_000)


def read_events(page):
    return [Event(*fields, tuple(tags)) for *fields, tags in page.evaluate(READ_EVENTS)]


def download_audio(page):
    """Click the page's save button, and return the samples and the sample rate of the downloaded WAV file."""
    with page.expect_download() as download:
        page.click("#save")
    with wave.open(str(download.value.path())) as file:
        assert (file.getnchannels(), file.getsampwidth()) == (1, 2)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()


@pytest.fixture(scope="module")
def utterances(speech, model):
    """For each of WORDS, the one of nine utterances that scores highest, concatenated with silence between them."""

    def read_best_clip(word):
        clips = [harklet.read_audio(path, 16000) for path in sorted((speech / "commands/dev" / word).iterdir())[:9]]
        return max(clips, key=lambda clip: [e.confidence for e in Recognizer(model).recognize(clip) if e.word == word])

    silence = np.zeros(8000, np.int16)
    return np.concatenate([silence, *(part for word in WORDS for part in (read_best_clip(word), silence))])


@pytest.fixture(scope="module")
def open_page(utterances, tool, tmp_path_factory):
    """A context manager that opens a page offline, and fails the test if the page makes a request or throws."""
    microphone = tmp_path_factory.mktemp("browser") / "microphone.wav"
    microphone.write_bytes(encode_wav(utterances, 16000))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone}"]
    flags += ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=flags)

        @contextmanager
        def open_page(path, permissions=("microphone",)):
            with browser.new_context(offline=True, permissions=permissions) as context:
                page, problems = context.new_page(), []
                page.on("pageerror", lambda error: problems.append(error))
                page.goto(path.as_uri())
                page.on("request", lambda request: request.url.startswith("data:") or problems.append(request))
                expect(page.locator("#listen")).to_be_enabled()
                yield page
                assert problems == []

        yield open_page


def upload_audio(page, samples, rate):
    page.set_input_files("#file", {"name": "<i>.wav", "mimeType": "audio/wav", "buffer": encode_wav(samples, rate)})
    expect(page.locator("#status")).to_have_text("Processed <i>.wav.")


def test_microphone_events_equal_those_of_the_host_build(open_page, cli, model, utterances, tmp_path):
    assert cli("try", "ready", "-o", tmp_path / "try.html").exit_code == 0
    with open_page(tmp_path / "try.html") as page:
        page.click("#listen")
        for word in WORDS:  # The recording repeats, in case a busy computer drops some of it.
            expect(page.locator(".accepted .word", has_text=word).first).to_be_visible()
        expect(page.locator("#decibels")).to_have_text(re.compile(r"-[1-4]\d dB"))
        page.click("#listen")
        expect(page.locator("#status")).to_have_text("Stopped.")
        (samples, rate), events = download_audio(page), read_events(page)
    assert rate == 16000 and events == Recognizer(model, ACCEPT_ALL).recognize(samples)


@pytest.mark.parametrize(("input_rate", "output_rate"), [(48000, 16000), (44100, 16000), (44100, 8000), (8000, 16000)])
def test_resampler_preserves_the_passband_without_aliasing(open_page, input_rate, output_rate, model, tmp_path):
    def generate_tones(rate, *frequencies):
        return sum(np.sin(2 * np.pi * hz * np.arange(rate // 4) / rate) for hz in frequencies) / 4

    passband = 100, 0.43 * min(input_rate, output_rate)
    signal = generate_tones(input_rate, *passband, *([0.53 * output_rate] if input_rate > output_rate else []))
    script = (resources.files("harklet.browser") / "audio.js").read_text()
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html") as page:
        blocks = [block.tolist() for block in np.array_split(signal, 97)]
        actual = page.evaluate(
            f"blocks => {{ {script} return blocks.flatMap(createResampler({input_rate}, {output_rate})); }}", blocks
        )
    assert len(actual) > output_rate // 4 - 100
    assert np.abs(actual - generate_tones(output_rate, *passband)[: len(actual)])[100:].max() < 0.002


def test_labels_are_escaped_and_the_slider_filters_as_the_device_would(open_page, model, utterances, tmp_path):
    model = dataclasses.replace(model, words=LABELS)
    harklet.write_try_page(model, tmp_path / "try.html", threshold=-2000)
    with open_page(tmp_path / "try.html") as page:
        assert page.locator("#words li").all_text_contents() == list(LABELS)
        assert page.input_value("#threshold") == "-2000"
        upload_audio(page, utterances, 16000)
        samples, _ = download_audio(page)
        assert np.abs(samples - utterances).max() <= 1
        events = Recognizer(model, ACCEPT_ALL).recognize(samples)
        assert read_events(page) == events and page.text_content("#latest") == events[-1].word
        assert page.locator("b, i, img").count() == 0
        min_confidence = sorted(event.confidence for event in events)[-len(WORDS)]
        for threshold in (min_confidence, min_confidence + 1):
            page.fill("#threshold", str(threshold))
            accepted = [event.word for event in Recognizer(model, threshold).recognize(samples)]
            assert page.locator(".accepted .word").all_text_contents()[::-1] == accepted != []


@pytest.mark.parametrize("seed", [4, 26], ids=["utterance", "phrase"])
def test_every_decision_kind_gives_the_events_of_the_host_build(open_page, seed, tmp_path):
    model = build_random_model(seed)
    rate = model.front_end.sample_rate
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html") as page:
        upload_audio(page, generate_stress_audio(seed, rate), rate)
        (samples, saved_rate), events = download_audio(page), read_events(page)
        intents = page.locator(".intent").all_text_contents()[::-1]
    expected = Recognizer(model, ACCEPT_ALL).recognize(samples)
    assert saved_rate == rate and events == [dataclasses.replace(e, intent=None, slots={}) for e in expected] != []
    assert intents == [format_event_details(e).removeprefix("  -> ") for e in expected if e.intent and e.ends_phrase]
    assert model.task != "phrases" or any(event.tags for event in events)


def test_slot_with_a_scale_shows_its_decimal(open_page, example, tmp_path):
    model = harklet.load_model(Path(__file__).parents[1] / "core/version-2/typed-phrases.harklet")
    model = dataclasses.replace(model, meanings=dataclasses.replace(model.meanings, scales=(1, 10)))
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html") as page:
        upload_audio(page, harklet.read_audio(example / "recording.ogg", 16000), 16000)
        assert "speed(speed=-0.1)" in page.locator(".intent").all_text_contents()


def test_audio_context_that_never_starts_or_is_suspended_gives_an_error(open_page, model, tmp_path):
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html") as page:
        page.evaluate(CONTROLLED_AUDIO_CONTEXT)
        page.click("#listen")
        expect(page.locator(".error")).to_contain_text("Can't use the microphone: the browser's audio is suspended")
        assert page.text_content("#listen") == "Listen"

        page.evaluate("window.hasOutput = true")
        page.click("#listen")
        expect(page.locator("#status")).to_contain_text("Listening")
        page.evaluate("window.latestContext.suspend()")
        expect(page.locator(".error")).to_have_text("Lost the microphone: the browser's audio is suspended")
        assert page.text_content("#listen") == "Listen"


def test_microphone_that_stops_sending_samples_gives_an_error(open_page, model, tmp_path):
    """This is what Firefox does if the system's audio server exits: the context and the track report nothing."""
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html") as page:
        page.clock.install()
        page.evaluate(EXPOSE_WORKLET_NODE)
        page.click("#listen")
        expect(page.locator("#save")).to_be_enabled()
        page.clock.fast_forward(5000)
        assert page.text_content("#listen") == "Stop listening"
        page.evaluate("window.latestNode.port.onmessage = null")
        for _ in range(2):
            page.clock.fast_forward(5000)
        expect(page.locator(".error")).to_have_text("Lost the microphone: the browser sent no audio for 5 s")
        assert page.text_content("#listen") == "Listen"


def test_denied_microphone_and_invalid_file_give_errors(open_page, model, tmp_path):
    harklet.write_try_page(model, tmp_path / "try.html")
    with open_page(tmp_path / "try.html", permissions=()) as page:
        page.click("#listen")
        expect(page.locator(".error")).to_contain_text("Can't use the microphone: Permission denied")
        page.set_input_files("#file", {"name": "notes.wav", "mimeType": "audio/wav", "buffer": b"text"})
        expect(page.locator(".error")).to_contain_text("Can't read notes.wav")
        expect(page.locator("#listen")).to_be_enabled()

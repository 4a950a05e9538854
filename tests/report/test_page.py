"""The HTML report, as Chromium renders it."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess

import pytest

from harklet import bench, save_model

LABELS = {"faster": "<b>&amp;", "lights": "$开灯_$", "slower": "{{ 1 }} \"a' \\", "stop": "<img src=x>"}

# The report's security policy forbids scripts, so this page inspects it in an iframe.
PROBE = """<iframe src="report.html" width="1200" height="900"></iframe><pre></pre><script>
onload = () => {
    const page = frames[0].document, all = (selector, top = page) => [...top.querySelectorAll(selector)];
    document.querySelector("pre").textContent = JSON.stringify({
        words: all(".matrix tbody th").map(cell => cell.textContent),
        matrix: all(".matrix tbody tr").map(row => [...row.cells].slice(1).map(cell => +cell.textContent)),
        headings: all("h2").map(heading => heading.textContent),
        clips: all("article").map(clip => [all("h3", clip)[0].textContent, all(".alignment", clip).length]),
        recordings: all("td.text:first-child").map(cell => cell.textContent).filter(text => text.endsWith(".ogg")),
        image_widths: all("img").map(image => image.naturalWidth),
        seconds: all("audio").map(audio => audio.duration),
        sources: all("[src], [href]").map(element => (element.src || element.href).split(":")[0]),
        too_wide: all("html, section > div").filter(box => box.scrollWidth > box.clientWidth).length,
    });
};
</script>"""


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory, example, example_model, cli):
    """The directory of a report on a model whose labels look like markup, with one mislabelled clip."""
    directory = tmp_path_factory.mktemp("report")
    for word, label in LABELS.items():
        shutil.copytree(example / "test" / word, directory / "data" / label)
    (directory / "data" / LABELS["stop"] / "m7_1.ogg").rename(directory / "data" / LABELS["faster"] / "m7_<i>.ogg")
    save_model(dataclasses.replace(example_model, words=tuple(LABELS.values())), directory / "model")
    options = "--ignore", example / "recording.ogg", "--report", directory / "report.html"
    assert cli("eval", directory / "model", directory / "data", *options).exit_code == 0
    return directory


@pytest.fixture(scope="module")
def rendered(report_directory, tool):
    return inspect_report(report_directory, tool)


def inspect_report(directory, tool):
    """Return what PROBE extracts from report.html in `directory`."""
    (directory / "probe.html").write_text(PROBE)
    disabled_features = "background-networking", "component-update", "gpu", "quic", "sync"
    flags = [
        "--headless",
        "--no-first-run",
        "--allow-file-access-from-files",
        *(f"--disable-{name}" for name in disabled_features),
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={directory / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [tool("chromium"), *flags, "--dump-dom", (directory / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))


def test_labels_are_escaped_and_the_matrix_counts_the_clips(rendered):
    assert rendered["words"] == list(LABELS.values())
    assert rendered["matrix"] == [[4, 0, 0, 1, 0], [0, 4, 0, 0, 0], [0, 0, 4, 0, 0], [0, 0, 0, 3, 0]]


def test_every_section_is_present_and_fits_the_width(rendered):
    sections = {"Summary", "Misses against false accepts", "By word", "By speaker", "By SNR"}
    assert sections <= set(rendered["headings"])
    assert any(heading.startswith("Cost on each core") for heading in rendered["headings"])
    assert rendered["too_wide"] == 0


def test_wrong_clip_and_false_accepts_are_aligned_and_playable(rendered):
    assert rendered["clips"] == [[f"Expected “{LABELS['faster']}”", 2]] + [["Not a command", 1]] * 4
    assert len(rendered["image_widths"]) == 2 + 5 and all(rendered["image_widths"])
    assert len(rendered["seconds"]) == 5 and all(0.8 < seconds < 3 for seconds in rendered["seconds"])


def test_false_accept_is_listed_with_its_full_path(rendered, example):
    assert rendered["recordings"] == [str(example / "recording.ogg")] * 4


@pytest.mark.parametrize("count", [20, 30])
def test_every_column_of_a_large_matrix_is_visible(tmp_path, tool, cli, example, example_model, count, monkeypatch):
    monkeypatch.setattr("harklet.report.page.bench", lambda *_, **__: bench(example_model, ["m4"]))
    words = tuple(f"kitchen-lights-{index}" for index in range(count))
    chains = tuple(dataclasses.replace(example_model.graph.chains[n % 4], word=n) for n in range(count))
    graph = dataclasses.replace(example_model.graph, chains=chains)
    decision = dataclasses.replace(example_model.decision, thresholds=example_model.decision.thresholds[:1] * count)
    save_model(dataclasses.replace(example_model, words=words, graph=graph, decision=decision), tmp_path / "model")
    for word in words:
        shutil.copytree(example / "test/stop", tmp_path / "data" / word)
    options = "--ignore", example / "recording.ogg", "--report", tmp_path / "report.html"
    assert cli("eval", tmp_path / "model", tmp_path / "data", *options).exit_code == 0
    rendered = inspect_report(tmp_path, tool)
    assert [len(row) for row in rendered["matrix"]] == [count + 1] * count
    assert rendered["too_wide"] == 0


def test_report_references_no_other_file(rendered):
    assert set(rendered["sources"]) == {"data"}


def test_report_without_errors_says_so(tmp_path, cli, example, example_model_file):
    assert cli("eval", example_model_file, example / "test", "--report", tmp_path / "report.html").exit_code == 0
    assert "No recognition errors" in (tmp_path / "report.html").read_text(encoding="utf-8")

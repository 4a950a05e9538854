"""The manual's commands run, its Python works and its C compiles.

A page's blocks run in order, in one temporary directory. A block marked `file=NAME` is saved under that name. One that
follows `<!-- not run: why -->` is not run, but its harklet commands must still parse.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import typer
from markdown_it import MarkdownIt

from harklet import export, read_audio
from harklet.cli.app import app
from harklet_core.audio import encode_wav, to_samples
from harklet_core.files import write_atomically
from harklet_simulator.toolchain import compile_c

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def iterate_code_blocks(page):
    """Yield each fenced block's language, file name and text, and whether it should run."""
    tokens = parse_tokens(page)
    for previous, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "fence":
            language, _, name = token.info.partition(" file=")
            yield language, name, token.content, "<!-- not run: " not in previous.content


def list_anchors(page):
    """Return the anchor that GitHub gives each heading of `page`."""
    headings = [token.content for previous, token in pairwise(parse_tokens(page)) if previous.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def parse_harklet_commands(script):
    """Return the arguments of each call of harklet in the shell `script`."""
    calls = re.findall(r"(?:^|[|&])\s*(?:\S*/)?harklet ([^|&>\n]+)", script.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(call, comments=True) for call in calls]


@pytest.fixture
def working_directory(tmp_path, example, example_model_file):
    """A directory with the input files that the manual's examples name."""
    shutil.copytree(example / "train", tmp_path / "recordings")
    shutil.copytree(example / "test", tmp_path / "new-voices")
    (tmp_path / "hello.wav").write_bytes(encode_wav(read_audio(example / "recording.ogg", 16000), 16000))
    noise = to_samples(np.random.default_rng(0).normal(scale=0.05, size=80000))
    write_atomically(tmp_path / "other-sounds/noise.wav", encode_wav(noise, 16000))
    shutil.copy(example_model_file, tmp_path / "lamp.harklet")
    return tmp_path


@for_each_page
def test_examples_run(page, working_directory, model, monkeypatch, request):
    monkeypatch.chdir(working_directory)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {}
    for language, name, text, should_run in iterate_code_blocks(page):
        if should_run and "HARKLET_SPEECH" in text:
            monkeypatch.setenv("HARKLET_SPEECH", str(request.getfixturevalue("speech")))
        if name:
            write_atomically(working_directory / name, text.encode())
        elif should_run and language == "sh":
            result = subprocess.run(["bash", "-eo", "pipefail", "-c", text], capture_output=True, text=True, input="")
            assert result.returncode == 0, f"{text}\n{result.stderr}"
        elif should_run and language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif should_run and language == "c":
            export(model, working_directory / "c", name="kws")
            (working_directory / "c/example.c").write_text(text, encoding="utf-8")
            compile_c(
                ["-std=c99", "-Wall", "-Werror", "-Wno-unused", "-Ic/src", "-c", "c/example.c", "-o", "c/example.o"]
            )


@for_each_page
def test_every_command_parses(page):
    commands = typer.main.get_command(app).commands
    for language, _, text, _ in iterate_code_blocks(page):
        for name, *arguments in parse_harklet_commands(text) if language == "sh" else []:
            if "--help" not in (name, *arguments) and name != "--version":
                commands[name].make_context(name, arguments)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve_to_a_file_and_a_heading(page):
    children = [child for token in parse_tokens(page) for child in token.children or []]
    targets = [child.attrGet("href") or child.attrGet("src") for child in children]
    for target in filter(None, targets):
        if not re.match(r"\w+:", target):
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), target
            assert not anchor or anchor in list_anchors(path), target

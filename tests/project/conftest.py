"""Small projects that the tests of this directory have in common."""

import shutil
from pathlib import Path

import pytest

import harklet

LAMP = """\
name = "lamp"

[slots]
level = { min = 1, max = 3 }
color = ["red", "dark_blue"]

[languages.en]
wake_word = "hello lantern"
reject = ["open the (door | gate)"]

[languages.en.intents]
light_on = ["(turn | switch) on the light"]
set_level = [
    "brightness {level}",
    "full brightness {level=3}",
]
set_color = "make the light {color}"

[languages.de]
wake_word = "hello lantern"
slots.color = { red = "rot", dark_blue = ["blau", "dunkelblau"] }

[languages.de.intents]
light_on = "Licht einschalten"
set_level = "Helligkeit {level}"
set_color = "Farbe {color}"
"""


@pytest.fixture(scope="session")
def lamp_text():
    """The harklet.toml of a lamp in English and German, which have one word in common."""
    return LAMP


@pytest.fixture(scope="session")
def made_lamp(tmp_path_factory):
    """The directory of the lamp's project after `make`. Tests must not change it."""
    directory = tmp_path_factory.mktemp("lamp")
    (directory / "harklet.toml").write_text(LAMP, encoding="utf-8")
    harklet.make_project(harklet.load_project(directory))
    return directory


@pytest.fixture
def lamp(made_lamp, tmp_path, monkeypatch):
    """A copy of `made_lamp`, which is the working directory."""
    directory = shutil.copytree(made_lamp, tmp_path / "my lämp")
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def edit_file():
    """`edit_file(old, new)` replaces the first `old` in harklet.toml, or in the file `name`."""

    def replace_text(old, new, name="harklet.toml"):
        text = Path(name).read_text(encoding="utf-8")
        assert old in text
        Path(name).write_text(text.replace(old, new, 1), encoding="utf-8")

    return replace_text

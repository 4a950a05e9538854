"""`harklet make`: its outputs, what it builds again, and the IDs and the encoder that harklet.lock pins."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

import harklet
from harklet_core.semantics import FIRST_TEXT


def make(**options):
    return harklet.make_project(harklet.load_project(), **options)


def read_constants():
    """Return the intent, slot, value, word and language constants of the lamp's export."""
    text = "".join(path.read_text(encoding="utf-8") for path in Path("build/lamp/src").glob("*.h"))
    matches = re.findall(r"LAMP_((?:INTENT|SLOT|VALUE|WORD|LANGUAGE)_\w+) = (\d+)", text)
    return {name: int(value) for name, value in matches if "VACANT" not in name}


def read_tree(directory):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()}


def test_every_language_has_the_locked_ids_and_fits_the_export(lamp):
    lock = tomllib.loads(Path("harklet.lock").read_text(encoding="utf-8"))
    for tag in "en", "de":
        assert harklet.check_pack(Path(f"build/{tag}.pack").read_bytes(), "build/lamp") == []
        ids = harklet.get_numbers(harklet.load_model(f"build/{tag}.harklet"))
        assert [ids[kind] for kind in ("intent", "slot", "value")] == [lock["intents"], lock["slots"], lock["values"]]
        assert ids["word"].items() <= lock["words"].items()
    constants = read_constants()
    assert constants["INTENT_SET_COLOR"] == lock["intents"]["set_color"]
    assert constants["VALUE_DARK_BLUE"] == FIRST_TEXT + lock["values"]["dark_blue"]
    assert lock["encoder"]["hash"] in Path("build/lamp/src/lamp.h").read_text(encoding="utf-8")


def test_moved_project_with_new_comments_and_line_endings_is_up_to_date(cli, lamp, edit_file):
    edit_file("[slots]", "# A comment.\n\n[slots]")
    for path in map(Path, ("harklet.toml", "harklet.lock", "build/lamp/src/lamp.c", "build/en.harklet")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = read_tree(lamp)
    assert cli("make", "--check").exit_code == 0
    assert "up to date" in cli("make", "--locked").stdout and read_tree(lamp) == before


def test_clean_build_reproduces_every_file(lamp):
    before = {path: content for path, (content, _) in read_tree(lamp).items()}
    shutil.rmtree("build")
    make(locked=True)
    assert {path: content for path, (content, _) in read_tree(lamp).items()} == before


def test_only_the_changed_language_is_built_again(cli, lamp, edit_file):
    edit_file('"Licht einschalten"', '"Licht (einschalten | anmachen)"')
    before = read_tree(lamp)
    result = cli("make", "--check")
    assert result.exit_code == 1 and "de.harklet" in result.stderr and "en.harklet" not in result.stderr
    assert "harklet.lock is out of date" in cli("make", "--locked").stderr and read_tree(lamp) == before
    assert make().trained == ["de"]
    assert read_tree(lamp)[lamp / "build/en.harklet"] == before[lamp / "build/en.harklet"]
    assert "anmachen" in harklet.load_model("build/de.harklet").words and cli("make", "--check").exit_code == 0


@pytest.mark.parametrize("name", ["build/de.pack", "build/lamp/src/lamp.c", "build/en.harklet", "harklet.lock"])
def test_missing_output_is_reported_and_restored(cli, lamp, name):
    content = Path(name).read_bytes()
    Path(name).unlink()
    assert name in cli("make", "--check").stderr
    assert cli("make").exit_code == 0 and Path(name).read_bytes() == content


def test_update_renumbers_nothing_and_loads_in_the_old_firmware(lamp, edit_file):
    old_export, old_constants = shutil.copytree("build/lamp", lamp / "released"), read_constants()
    edit_file('light_on = ["(turn | switch) on the light"]', 'alarm = "alarm at {angle}"')
    edit_file('light_on = "Licht einschalten"', 'alarm = "Alarm um {angle}"')
    edit_file('color = ["red",', 'angle = { min = 1, max = 2 }\ncolor = ["amber", "red",')
    edit_file('red = "rot"', 'amber = "gelb", red = "rot"')
    edit_file('name = "lamp"', 'name = "lamp"\ndefault_language = "de"')
    outputs, constants = make(), read_constants()
    assert {name: old_constants[name] for name in constants.keys() & old_constants}.items() <= constants.items()
    assert (constants["INTENT_ALARM"], constants["SLOT_ANGLE"], constants["VALUE_AMBER"]) == (3, 2, FIRST_TEXT + 2)
    assert "INTENT_LIGHT_ON" not in constants and constants["LANGUAGE_EN"] == 0
    assert [harklet.check_pack(content, old_export) for content in outputs.packs.values()] == [[], []]

    edit_file("[languages.de.intents]", '[languages.de.intents]\nlight_on = "Licht an"')
    edit_file("[languages.en.intents]", "[languages.en.intents]\nlight_on = []")
    make()
    assert read_constants()["INTENT_LIGHT_ON"] == old_constants["INTENT_LIGHT_ON"]


def test_removed_language_loses_its_files(lamp, lamp_text):
    Path("harklet.toml").write_text(lamp_text.partition("[languages.de]")[0], encoding="utf-8")
    assert make().trained == [] and list(Path("build").glob("de.*")) == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("harklet.lock", 'hash = "', 'hash = "0'), ("harklet.toml", "[slots]", 'training.size = "small"\n[slots]')],
)
def test_encoder_changes_only_on_request(cli, lamp, edit_file, name, old, new):
    edit_file(old, new, name)
    before, constants = read_tree(lamp), read_constants()
    assert "--update-encoder" in cli("make").stderr and read_tree(lamp) == before
    assert cli("make", "--update-encoder").exit_code == 0 and read_constants() == constants
    assert cli("make", "--check").exit_code == 0
    assert harklet.check_pack(Path("build/de.pack").read_bytes(), "build/lamp") == []


def test_lock_with_a_repeated_id_is_an_error(cli, lamp, edit_file):
    edit_file("[intents]\n", "[intents]\nfrom_other_branch = 1\n", "harklet.lock")
    assert re.search(r"harklet.lock, line \d+, intents\.\w+: 'from_other_branch' has the ID 1 too", cli("make").stderr)


@pytest.mark.parametrize("name", ["build/lamp/src/lamp.c", "build/en.jsgf"])
def test_edited_output_is_not_replaced(cli, lamp, edit_file, name):
    Path(name).write_text("the user's")
    edit_file("full brightness", "maximum brightness")
    before = read_tree(lamp)
    result = cli("make")
    assert result.exit_code == 1 and name in result.stderr and read_tree(lamp) == before


def test_grammar_files_imports_and_lexicons_are_inputs(cli, lamp, edit_file):
    edit_file("[languages.de]", '[languages.fr]\ngrammar = "fr.jsgf"\nlexicon = "fr.dic"\n[languages.de]')
    Path("fr.jsgf").write_text("import <couleurs.*>;\npublic <set_color> = couleur <couleur> {color=};")
    Path("couleurs.gram").write_text("public <couleur> = rouge;")
    Path("fr.dic").write_text("couleur  k u l œ ʁ\n", encoding="utf-8")
    assert "no constant for the value 'rouge'" in cli("make").stderr
    Path("couleurs.gram").write_text("public <couleur> = rouge {red};")
    assert "'fr' has no phrase with the intent light_on, set_level" in cli("make").stderr
    for name, addition in ("couleurs.gram", "// A comment."), ("fr.dic", "rouge  R UW ZH\n"):
        Path(name).write_text(Path(name).read_text(encoding="utf-8") + addition, encoding="utf-8")
        assert make().trained == ["fr"]
        assert name in Path("build/lamp/harklet_make.cmake").read_text(encoding="utf-8")


def test_recordings_are_inputs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clips = shutil.copytree(example / "test/stop", tmp_path / "clips/stop")
    Path("harklet.toml").write_text('[languages.en]\nrecordings = "clips"\nintents.halt = "stop | freeze | hold on"')
    assert make().models["en"].notes["clips"] == len(list(clips.iterdir()))
    assert harklet.check_project(harklet.load_project()) == []
    next(clips.iterdir()).unlink()
    assert harklet.check_project(harklet.load_project()) == [Path("build/en.harklet")]


def test_budget_counts_the_packs_and_selects_the_encoder(cli, lamp, edit_file, monkeypatch):
    """The emulator is replaced, since tests/simulator checks its measurements."""

    def measure_memory(model, core, loadable):
        assert core == "m4" and loadable.limits["words"] >= len(model.words)
        return 100_000 if model.notes["encoder"]["size"] == "large" else 10_000, 5000

    monkeypatch.setattr("harklet.project.library.measure_memory", measure_memory)
    flash = 100_000 + Path("build/de.pack").stat().st_size
    edit_file("[slots]", f'budget = {{ core = "m4", flash = {flash} }}\n[slots]')
    assert cli("make").exit_code == 0
    edit_file(str(flash), str(flash - 1))
    assert f"line 3, budget.flash: the export with its packs needs {flash:,} bytes" in cli("make").stderr
    assert [model.notes["encoder"]["size"] for model in make(update_encoder=True).models.values()] == ["small"] * 2
    edit_file("flash =", "ram = 4999, flash =")
    assert "5,000 bytes of RAM, and the limit is 4,999" in cli("make").stderr


def test_build_and_flash_use_the_project(cli, lamp, monkeypatch):
    calls = []

    def record_call(model, board, *arguments, **_):
        calls.append((model.words, board, *arguments))
        raise harklet.HarkletError("stopped")

    monkeypatch.setattr(harklet, "build", record_call)
    monkeypatch.setattr(harklet, "flash", record_call)
    assert "names no board" in cli("flash").stderr
    cli("build", "--board", "pico", "--language", "de")
    cli("flash", "--board", "pico")
    words = {tag: harklet.load_model(f"build/{tag}.harklet").words for tag in ("en", "de")}
    assert calls == [(words["de"], "pico", Path("build/firmware/de")), (words["en"], "pico")]

"""Manifests, which are CSV or TSV lists of recordings, load identically from any editor or spreadsheet.

Each row gives a `Supervision`: the path of a recording, with its text and speaker.
"""

import unicodedata

import pytest

from harklet import HarkletError
from harklet_core.data.labels import normalize_label
from harklet_core.data.listing import Supervision, list_supervisions

MANIFEST = "path,text,speaker\nc/1.wav,go left,ann\nc/2.wav,arrêt,bob\nc/3.wav,go,bob\n"


def write_and_list(tmp_path, content, name="table.csv"):
    """Write `content` to the file `name`, and return its supervisions and diagnostics."""
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    diagnostics = []
    return list_supervisions(tmp_path / name, diagnostics), diagnostics


@pytest.mark.parametrize(
    "content",
    [
        MANIFEST,
        "\ufeff" + MANIFEST,
        MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace("\n", "\r"),
        MANIFEST.replace(",", ";"),
        MANIFEST.replace(",", "\t"),
        MANIFEST.replace(",", " , ").replace("go left", '"go\u00a0 left"'),
        MANIFEST.replace("path,text,speaker", 'Path,"TEXT", Speaker '),
        MANIFEST.replace("\n", "\n,,\n\n"),
        MANIFEST.replace("\n", ",,\n"),
        MANIFEST.replace("/", "\\"),
        MANIFEST.rstrip(),
        MANIFEST + "path,text,speaker\n",
        "sep=;\n" + MANIFEST.replace(",", ";"),
        'Recordings of 5" speakers,,\n\n' + MANIFEST,
        'id,speaker,text,path,remark\n1,ann,go left,c/1.wav,"a,\nb"\n2,bob,arrêt,c/2.wav\n3,bob,go,c/3.wav,\n',
    ],
    ids=range(16),
)
def test_manifest_format_variants_give_the_same_supervisions(tmp_path, content):
    rows = [("1.wav", "go left", "ann"), ("2.wav", "arrêt", "bob"), ("3.wav", "go", "bob")]
    assert write_and_list(tmp_path, content) == (
        [Supervision(tmp_path / "c" / name, *labels) for name, *labels in rows],
        [],
    )


def test_a_quoted_cell_may_have_line_breaks_and_delimiters(tmp_path):
    supervisions, _ = write_and_list(tmp_path, 'path,text\n1.wav,"go left\nthen, stop"\n2.wav,go\n')
    assert [supervision.text for supervision in supervisions] == ["go left then, stop", "go"]


def test_capitalization_and_final_period_are_ignored(tmp_path):
    supervisions, _ = write_and_list(tmp_path, MANIFEST + "c/4.wav,Go left.,Bob\n")
    assert (supervisions[-1].text, supervisions[-1].speaker) == ("go left", "bob")


@pytest.mark.parametrize(
    ("word", "variants"),
    [
        ("开灯", ["开灯。", "开灯\uff01", "「开灯」"]),
        ("قف", ["قف؟", "\u200fقف", "قف،"]),
        ("रुको", ["रुको।"]),
        ("don't", ["don\u2019t", "Don\u02bct"]),
        ("arrête", ["arrête !", "arrête\u202f?", "« arrête »"]),
        ("para", ["¡Para!", "¿para?"]),
        ("stop", ["stop\u200e", "\ufeffstop", "st\u00adop", "stop \u200b", "stop…", "“stop”", "stop;"]),
        ("go left", ["Go, left.", "go left !"]),
    ],
)
def test_typographic_variants_are_one_label(tmp_path, word, variants):
    supervisions, _ = write_and_list(
        tmp_path, "path\ttext\n" + "".join(f"a.wav\t{text}\n" for text in [word, *variants])
    )
    assert {supervision.text for supervision in supervisions} == {normalize_label(text) for text in variants} == {word}


def test_distinct_labels_remain_distinct(tmp_path):
    labels = [
        "well",
        "we'll",
        "a-b",
        "a_b",
        "c",
        "c#",
        "c++",
        "*/",
        "<b>",
        "?",
        "!",
        "1.5",
        "15",
        "si",
        "sí",
        "می\u200cرو",
    ]
    supervisions, diagnostics = write_and_list(
        tmp_path, "path\ttext\n" + "".join(f"a.wav\t{text}\n" for text in labels)
    )
    assert ([supervision.text for supervision in supervisions], diagnostics) == (labels, [])


@pytest.mark.parametrize(("disk_form", "manifest_form"), [("NFD", "NFC"), ("NFC", "NFD")])
@pytest.mark.parametrize("manifest_path", ["arrêt/é 한.wav", "Arrêt\\É 한.WAV", "\u202aarrêt/../arrêt/é 한.wav"])
def test_paths_ignore_case_and_unicode_normalization(tmp_path, disk_form, manifest_form, manifest_path):
    file = tmp_path / unicodedata.normalize(disk_form, "arrêt/é 한.wav")
    file.parent.mkdir()
    file.touch()
    [supervision, absent], _ = write_and_list(
        tmp_path, unicodedata.normalize(manifest_form, f"path,text\n{manifest_path},go\narret/e.wav,go")
    )
    assert supervision.path.samefile(file) and absent.path == tmp_path / "arret/e.wav"


def test_rows_without_text_are_reported(tmp_path):
    supervisions, diagnostics = write_and_list(tmp_path, "Title\n" + MANIFEST + "c/4.wav,,ann\n")
    assert len(supervisions) == 3
    assert "left out 1 row" in diagnostics[0] and "line 6" in diagnostics[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "header row"),
        (MANIFEST.partition("\n")[2], "header row"),
        ("path,text\n", "no labelled recordings"),
        ("path,text,Text\n", "two columns are named 'text'"),
        (MANIFEST.replace("go left", "go, left"), "line 2: more cells than columns"),
        (MANIFEST.replace("go left", '"go left'), "line 2: .*quot"),
        ('text,path\n"go,1.wav\nstop,2.WAV\n', "line 2: .*quot"),
        ('path,text\n1.wav,"go\n2.wav,stop\n3.wav,up"\n', "line 2: .*quot"),
        (MANIFEST.encode("cp1252"), "line 3: not UTF-8"),
        (MANIFEST.encode("utf-16"), "not UTF-8"),
        (MANIFEST + "a," + "b" * 200_000, "field limit"),
    ],
    ids=range(11),
)
def test_malformed_manifest_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(HarkletError, match=cause):
        write_and_list(tmp_path, content)


def test_workbook_is_rejected_with_a_conversion_hint(tmp_path):
    with pytest.raises(HarkletError, match="CSV UTF-8"):
        write_and_list(tmp_path, b"PK\3\4", "table.xlsx")

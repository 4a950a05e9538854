"""Lexicon files are parsed in each common format, and an error names its line."""

import pytest

from harklet import HarkletError
from harklet_trainer.text.lexicon import read_lexicon, split_transcript


@pytest.fixture(params=[("utf-8", "\n"), ("utf-8-sig", "\r\n")], ids=["Unix", "Notepad"])
def write_file(request, tmp_path):
    """`write_file(text)` returns the path of a file with that text, in each of two editors' encodings."""

    def write(text):
        (tmp_path / "file").write_text(text, encoding=request.param[0], newline=request.param[1])
        return tmp_path / "file"

    return write


def test_comments_variants_and_letter_case_are_parsed(write_file):
    text = ";;; comment\n# comment\nZERO  Z IH1 R OW0\nzero(2)\tZ IY1 R OW0 # comment\n\n"
    text += "Zero Z IH0 R OW2\n#SIGN S AY N\n妈 m a1"
    assert read_lexicon(write_file(text)) == {
        "zero": [("Z", "IH1", "R", "OW0"), ("Z", "IY1", "R", "OW0"), ("Z", "IH0", "R", "OW2")],
        "#sign": [("S", "AY", "N")],
        "妈": [("m", "a1")],
    }


@pytest.mark.parametrize(
    "text",
    [
        "yes\t1.0\tY EH S\nno\t0.5\tN OW",
        "yes 1 Y EH S\nno 1 N OW",
        "yes 1.0E+00 Y EH S\nno 2.5e-05 N OW",
        "yes 1.0\tY EH S\nno 0,5\tN OW",
        "yes\t0.99\t0.1\t1.0\t1.0\tY EH S\nno\tN OW",
        "yes\t1\t0.1\t1\t2\tY EH S\nno\t.5\t0.1\t1.0\t1.0\tN OW",
        "YES    [YES]  1.0  Y EH S\nNO     []     N OW",
    ],
)
def test_probabilities_and_output_symbols_are_not_phones(write_file, text):
    assert read_lexicon(write_file(text)) == {"yes": [("Y", "EH", "S")], "no": [("N", "OW")]}


def test_a_digit_may_be_a_phone(write_file):
    assert read_lexicon(write_file("y 1\neux 2\noeuf 9 f")) == {"y": [("1",)], "eux": [("2",)], "oeuf": [("9", "f")]}


@pytest.mark.parametrize("separator", ["\t", "  ", "(2)\t1.0\t"])
def test_an_entry_may_have_several_words(write_file, separator):
    lexicon = read_lexicon(write_file(f"Zoom in{separator}Z UW M IH N\nzoom{separator}Z UW M"))
    assert lexicon == {"zoom in": [("Z", "UW", "M", "IH", "N")], "zoom": [("Z", "UW", "M")]}
    assert split_transcript("Zoom zoom in zoom", lexicon) == ["zoom", "zoom in", "zoom"]
    assert split_transcript("zoom in", {*lexicon, "in"}) == ["zoom", "in"]


def test_an_unpunctuated_entry_overrides_an_abbreviation(write_file):
    lexicon = read_lexicon(write_file("IN  IH0 N\nIN.(1)  IH1 N CH\nMR.  M IH1 S T ER0"))
    assert lexicon == {"in": [("IH0", "N")], "mr": [("M", "IH1", "S", "T", "ER0")]}


def test_an_encoding_error_names_its_line(tmp_path):
    (tmp_path / "dict").write_bytes("GO  G OW1\nDÉJÀ  D EY2 JH AA1\n".encode("latin-1"))
    with pytest.raises(HarkletError, match="line 2: not UTF-8"):
        read_lexicon(tmp_path / "dict")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("GO G OW\nSTOP", "line 2: 'STOP' has no phones"),
        ("A" + " B" * 61, "line 1: .* at most 60"),
        ("", "has no pronunciations"),
        ("go,G OW\nno;N OW", "looks like CSV"),
        ('"go"\t"G OW"', "looks like CSV"),
        ("go 1.0", "line 1: 'go' has no phones"),
        ("go G OW 0.5", "line 1: numbers go before"),
        ("zoom in Z UW M IH N", "line 1: put a tab"),
    ],
)
def test_a_malformed_lexicon_is_rejected(write_file, text, message):
    with pytest.raises(HarkletError, match=message):
        read_lexicon(write_file(text))

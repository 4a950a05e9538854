"""Detection of misplaced operators: another tool's in a grammar, or JSGF's in a command's text.

Without this check, they would be pronounced or silently dropped.
"""

import re

from harklet_core.errors import HarkletError
from harklet_core.text import normalize_text

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_HARKLET_FORMS = {
    rf"({_NUMBER})(?:\.{{2,}}|~)({_NUMBER})(,[0-9.]+)?": r"<\1..\2\3> {slot=}",
    r"[$@]([^\W\d][\w.-]*)": r"<\1> {slot=} with a rule <\1>",
    r"(?![0-9]+(?::[0-9]+)+\D*$)([^:]+):([^:]+)": r"(\1 {\2} | ...) {slot=}",
    r":([^\W_]+)": r"the tag {\1}",
    r"(.+)!(?:int|float|bool|lower|upper)": r"\1, since numbers are converted by themselves",
    r".*[\N{BROKEN BAR}\N{DIVIDES}\N{BOX DRAWINGS LIGHT VERTICAL}\N{CJK UNIFIED IDEOGRAPH-4E28}].*": "the ASCII bar |",
    r".*[\u3008\u3009\u3010\u3011\u3014\u3015].*": "the ASCII brackets < >, [ ] or ( )",
    r"#+": "// before a comment",
}
"""Patterns of whole words, mostly from Rhasspy's templates, and Harklet's form of each."""
_GRAMMAR_OPERATOR = re.compile(r"\||\(.*\w.*\)|\[.*\w.*\]|\{.*\w.*\}|<-?[0-9][^>]*\.\.[^>]*>|(?<=\s)<\w+>|<\w+>(?=\s)")


def find_harklet_form(word: str) -> str | None:
    """Return Harklet's equivalent of `word` if that is an operator of another tool, or None for an ordinary word."""
    matches = ((re.fullmatch(pattern, word), form) for pattern, form in _HARKLET_FORMS.items())
    return next((match.expand(form) for match, form in matches if match), None)


def require_plain_text(option: str, text: str) -> None:
    """Raise HarkletError if `text`, the value of the command-line `option`, contains grammar operators."""
    normalized = normalize_text(text)
    match = _GRAMMAR_OPERATOR.search(normalized)
    operator = (
        match[0]
        if match
        else next((word for word in normalized.split() if word != "#" and find_harklet_form(word)), None)
    )
    if operator:
        raise HarkletError(
            f"{option} takes one phrase in plain words, but '{text}' contains '{operator}'. "
            f"Give {option} once for each phrase, or put a rule in a file for --grammar: public <name> = {normalized};"
        )

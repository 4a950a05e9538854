"""The parser of the JSpeech Grammar Format (JSGF)."""

import re
from functools import cache
from typing import Any, NoReturn

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from harklet_core.errors import HarkletError
from harklet_core.formatting import format_truncated_list
from harklet_core.graph import MAX_LABEL_LENGTH
from harklet_core.text import normalize_text
from harklet_trainer.text.foreign_syntax import find_harklet_form

_LARK_GRAMMAR = r"""
    start: _HEADER? (definition | statement)*
    statement: WORD (WORD | RULE) ";"
    definition: [WORD] RULE "=" choice ";"
    choice: alternative ("|" alternative)*
    alternative: [WEIGHT] item+
    ?item: WORD | QUOTED | RULE | "(" choice ")"
         | "[" choice "]" -> optional
         | item "*"       -> zero_or_more
         | item "+"       -> one_or_more
         | item TAG       -> tagged

    _HEADER.2: /#JSGF[^;\n]*;?/i
    RULE: /<[^<>\s]+>/
    WEIGHT: /\/[^\/*\n][^\/\n]*\//
    TAG: /\{(\\.|[^\\{}])*\}/
    QUOTED.2: /"(\\.|[^"\n\\])*"|[“„][^“”"\n;|]*[”“]/
    WORD: /[^\s;=|*+<>()\[\]{}\/"]+/
    %ignore /\s+/
    %ignore /\/\/.*/
    %ignore /\/\*[\s\S]*?\*\//
"""


@cache
def _get_parser() -> Lark:
    return Lark(_LARK_GRAMMAR, parser="lalr", lexer="basic")


class Symbol(str):
    """A token of a grammar, as it was written.

    kind: its terminal in the lark grammar: WORD, QUOTED, WEIGHT, TAG or RULE.
    source_location: its file and line, for error messages.
    rule_id: for a RULE, the identifier of the rule among those of all imported files. `RuleSet` sets it.
    """

    kind: str
    source_location: str
    rule_id: str = ""

    @property
    def text(self) -> str:
        """The token without its delimiters and escapes, and with each run of white space as one space."""
        return " ".join((self if self.kind == "WORD" else re.sub(r"\\(.)", r"\1", self[1:-1])).split())

    def require(self, condition: object, message: str) -> None:
        """Raise HarkletError with this token's source location and `message`, unless `condition` is true."""
        if not condition:
            self.fail(message)

    def fail(self, message: str) -> NoReturn:
        """Raise HarkletError with this token's source location and `message`."""
        raise HarkletError(f"{self.source_location}: {message}")


def parse_jsgf(text: str, name: str) -> list[Any]:
    """Return the syntax tree of each statement in the grammar `text`. The leaves are `Symbol`s.

    `name` is the grammar's file name, for source locations. Raises HarkletError for a syntax error.
    """
    tree: Tree[Any] = _build_tree(normalize_text(text), name)
    _reject_foreign_syntax(tree, name)
    for branch in tree.iter_subtrees():
        for index, token in enumerate(branch.children):
            if isinstance(token, Token):
                symbol = branch.children[index] = Symbol(token)
                symbol.kind, symbol.source_location = token.type, f"{name}, line {token.line}"
    return tree.children


def parse_header_locale(text: str) -> str | None:
    """Return the locale in the header of a grammar's `text`, as the "de" of "#JSGF V1.0 UTF-8 de;", or None.

    The encoding before it may be absent.
    """
    tokens = _get_parser().lex(normalize_text(text))
    try:
        header = next(tokens, None)
    except UnexpectedCharacters:
        return None
    fields = header.rstrip(";").split()[2:] if header and header.type == "_HEADER" else []
    is_locale = len(fields) > 1 or (fields and re.fullmatch(r"[a-z]{2}([-_][A-Za-z]{2,4})*", fields[0]))
    return fields[-1].replace("_", "-") if is_locale else None


def _reject_foreign_syntax(tree: Tree[Any], name: str) -> None:
    """Raise one HarkletError for all the words that are another tool's operators. Quoted words are exempt."""
    words = [
        token
        for branch in tree.iter_subtrees()
        if branch.data not in ("definition", "statement")
        for token in branch.children
        if isinstance(token, Token) and token.type == "WORD"
    ]
    words.sort(key=lambda token: token.start_pos or 0)
    forms = {word: find_harklet_form(word) for word in dict.fromkeys(words) if len(word) <= MAX_LABEL_LENGTH}
    if foreign_words := [word for word, form in forms.items() if form]:
        hints = [f"for '{word}' (line {word.line}) write {forms[word]}" for word in foreign_words]
        raise HarkletError(
            f"{name}, line {foreign_words[0].line}: this is not JSGF: {format_truncated_list(hints, 6)}. "
            "To have such a word spoken, quote it"
        )


def _build_tree(text: str, name: str) -> Tree[Token]:
    try:
        return _get_parser().parse(text)
    except UnexpectedCharacters as error:
        raise HarkletError(f"{name}, line {error.line}: '{error.char}' is unmatched or not allowed here") from None
    except UnexpectedToken as error:
        unexpected = "the end of the file" if error.token.type == "$END" else f"'{error.token[:40]}'"
        closing_tokens = {"RPAR": "')'", "RSQB": "']'", "SEMICOLON": "';'"}
        acceptable = error.accepts or error.expected
        hints = [f"Is a {token} missing before it?" for kind, token in closing_tokens.items() if kind in acceptable]
        hint = hints[0] if hints else "A rule is written as: public <name> = one | two;"
        raise HarkletError(f"{name}, line {error.line}: didn't expect {unexpected}. {hint}") from None

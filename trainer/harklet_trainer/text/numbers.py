"""Numbers as words and words as numbers, by the spell-out rules of Unicode's CLDR.

The parser's vocabulary is derived from the speller's output, so it reads every language that the speller writes.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from itertools import chain, product

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import FormatOptions, NoRuleForNumberError

from harklet_core.text import tokenize_text
from harklet_trainer.text.number_conventions import CONVENTIONS, DECIMAL_POINT_LANGUAGES, NumberConventions
from harklet_trainer.text.voices import get_base_language

Words = tuple[str, ...]

MAX_NUMBER_LENGTH = 200
"""Longer text is not parsed. The longest number of nine digits, in words, has fewer characters."""

_DEFAULT_RULESET = re.compile(
    r"spellout-(numbering(-verbose)?|cardinal(-(masculine|feminine|neuter|reale|alternate2))?)"
)
_CASE_RULESET = re.compile(r"spellout-cardinal-\w+-(genitive|dative|accusative|locative|ablative|instrumental)")
_COMPOUND_SEPARATORS = str.maketrans("\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}", "  ")
_HALF = Decimal("0.5")


def spell_number(value: int | Decimal, language: str) -> list[Words]:
    """Return the words of each common spoken form of `value` in `language`, the most common first.

    Compounds are split into their parts, so that a range needs few distinct words. A Decimal's trailing zeros are
    spoken. Where CLDR has no words for the language or the value, the only form is the value's digits.

    >>> spell_number(Decimal("-2.5"), "en")[0]
    ('minus', 'two', 'point', 'five')
    """
    system, thousands = _get_number_system(language), abs(int(value)) // 1000 * 1000
    forms = system.spell(Decimal(value)) if system and not (thousands and system.is_misspelt(thousands)) else []
    return forms or [(f"{Decimal(value):f}",)]


def spell_digit(digit: int, language: str) -> list[Words]:
    """Return each common spoken form of `digit` within a digit string, such as "oh" beside "zero"."""
    system = _get_number_system(language)
    digit_words = system.conventions.digits if system else {}
    return [*spell_number(digit, language), *((word,) for word, value in digit_words.items() if value == digit)]


def parse_number(text: str, language: str) -> Decimal | None:
    """Return the one number that all of `text` denotes in `language`, or None.

    It may be digits ("-1.5", "1,500"), words ("fifteen hundred"), both ("2 thousand"), or a digit string ("one two").
    """
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    tokens = tokenize_text(text, split_compounds=True)
    if (value := _parse_digits(tokens, get_base_language(language))) is not None:
        return value
    system = _get_number_system(language)
    return system.parse(tokens) if system else None


def has_number_words(language: str) -> bool:
    """Return whether number words of `language` are known. Otherwise only digits are spelt and parsed."""
    return _get_number_system(language) is not None


def is_minus_word(text: str, language: str) -> bool:
    """Return whether `text` ends in a word that makes the number after it negative, as "minus" and 调到零下 do."""
    tokens = tokenize_text(text, split_compounds=True)
    return any(parse_number(" ".join([*tokens[-count:], "7"]), language) == -7 for count in (1, 2))


def find_number_words(words: Sequence[str], language: str) -> list[int]:
    """Return the indices of those `words` that can change the value of an adjacent number: "minus", "hundred", "half".

    A decimal separator is not among them, since it matters only between two numbers.
    """
    system = _get_number_system(language)
    indices = {
        index
        for index, word in enumerate(words)
        if parse_number(word, language) is not None or is_minus_word(word, language)
    }
    if system:
        indices |= system.find_fraction_words(words)
        indices -= system.find_phrases(words, system.conventions.percent)
    return sorted(indices)


@cache
def _get_number_system(language: str) -> _NumberSystem | None:
    """Return the number system of the tag `language`, or None if CLDR has no spell-out rules for it."""
    base, supported = get_base_language(language), RbnfEngine.get_supported_languages()
    region = re.split("[-_]", language)[-1].upper()
    cldr_code = "no" if base == "nb" else base
    locale = next((locale for locale in (f"{cldr_code}_{region}", cldr_code) if locale in supported), None)
    return (
        _NumberSystem(RbnfEngine.for_language(locale), CONVENTIONS.get(base, NumberConventions()), base)
        if locale
        else None
    )


def _parse_digits(tokens: Sequence[str], base_language: str) -> Decimal | None:
    """Return the value of a numeral, or of single digits with spaces between them, or else None.

    Whether three digits after a separator are thousands or decimals depends on `base_language`.
    """
    text = " ".join(tokens)
    group_separator = "," if base_language in DECIMAL_POINT_LANGUAGES else "."
    if re.fullmatch(rf"[-+]?[1-9][0-9]{{0,2}}([{group_separator} ][0-9]{{3}})+|[-+]?[0-9]( [0-9])+", text):
        return Decimal(text.replace(group_separator, "").replace(" ", ""))
    text = text if group_separator == "," else text.replace(",", ".")
    return Decimal(text) if re.fullmatch(r"[-+]?([0-9]*\.)?[0-9]+", text) else None


class _NumberSystem:
    """The speller and parser of one language's numbers.

    The parser works on keys. A key is text without spaces or letter case, so that a compound matches with any spacing.
    """

    def __init__(self, engine: RbnfEngine, conventions: NumberConventions, base_language: str) -> None:
        self.engine, self.conventions, self.base_language = engine, conventions, base_language
        default_rulesets = sorted(
            filter(_DEFAULT_RULESET.fullmatch, engine.rulesets), key=lambda name: "numbering" not in name
        )
        self.rulesets = [*default_rulesets, *(f"spellout-cardinal-{name}" for name in conventions.rulesets)]
        self.case_rulesets = list(filter(_CASE_RULESET.fullmatch, engine.rulesets))
        # The engine recurses through this method, and a range spells the same remainders thousands of times.
        generate_parts = engine.iter_format_number
        engine.iter_format_number = lru_cache(1 << 14)(lambda *args, **kwargs: tuple(generate_parts(*args, **kwargs)))  # type: ignore[method-assign]
        self.spell_integer = lru_cache(maxsize=1 << 15)(self._spell_integer)
        self.is_misspelt = lru_cache(maxsize=1 << 10)(self._is_misspelt)

    def spell(self, value: Decimal) -> list[Words]:
        """Return the words of each form of `value`, the most common first, or [] if CLDR has none."""
        if value < 0:
            return [(*minus, *form) for minus, form in product(self.minus_words, self.spell(-value))]
        integer, _, decimals = f"{value.copy_abs():f}".partition(".")
        integer_forms = self.spell_integer(int(integer))
        if not decimals:
            return integer_forms
        decimal_forms = [tuple(word for digit in decimals for word in self.spell_integer(int(digit))[0])]
        if len(decimals) == 2 and decimals[0] != "0":
            decimal_forms += self.spell_integer(int(decimals))[:1]
        if self.base_language == "en" and integer == "0":
            integer_forms = [*integer_forms, ()]
        forms = self._format_number(value, ["spellout-cardinal-feminine"]) if self.conventions.denominators else []
        forms += [tuple(chain(*parts)) for parts in product(integer_forms, self.point_words, decimal_forms)]
        if decimals == "5" and integer != "0":
            forms += [(*form, *half.split()) for form, half in product(integer_forms, self.conventions.half)]
        return list(dict.fromkeys(forms))

    def _spell_integer(self, value: int) -> list[Words]:
        forms = self._format_number(value, self.rulesets)
        if self.base_language == "en" and 1000 < value < 10_000 and value % 100 == 0 and value % 1000:
            forms += [(*self.spell_integer(value // 100)[0], "hundred")]
        variants = [
            tuple(re.sub(pattern, replacement, " ".join(form)).split())
            for (pattern, replacement), form in product(self.conventions.variants, forms)
        ]
        return list(dict.fromkeys(forms + variants))

    def _is_misspelt(self, value: int) -> bool:
        """Return whether CLDR spells `value` as another number, as its Slovenian rules spell 4000 as 2000."""
        return any(self._parse_integer(self._make_key(form)) not in (None, value) for form in self.spell_integer(value))

    def _format_number(self, value: int | Decimal, rulesets: list[str]) -> list[Words]:
        """Return the distinct forms that `rulesets` give `value`.

        Forms with digits are dropped. Rules fall back to digits for values that they have no words for.
        """
        if not rulesets:
            return []
        try:
            result = self.engine.format_number(
                value, ruleset_names=rulesets, options=FormatOptions.PRESERVE_SOFT_HYPENS
            )
        except NoRuleForNumberError:
            return []
        forms = []
        for text in dict.fromkeys(result.text_by_ruleset.values()):
            words = " ".join(tokenize_text(text.translate(_COMPOUND_SEPARATORS), split_compounds=True))
            for pattern, replacement in self.conventions.corrections:
                words = re.sub(pattern, replacement, words)
            if not re.search("[0-9]|ERROR", words):
                forms.append(tuple(words.split()))
        return forms

    @cached_property
    def minus_words(self) -> list[Words]:
        cldr_words = self._extract_infix(-7, None, 7)
        return list(dict.fromkeys([*cldr_words, *(tuple(text.split()) for text in self.conventions.minus)]))

    @cached_property
    def point_words(self) -> list[Words]:
        cldr_words = self._extract_infix(Decimal("7.5"), 7, 5)
        return list(dict.fromkeys([*cldr_words, *(tuple(text.split()) for text in self.conventions.point)]))

    def _extract_infix(self, value: int | Decimal, first: int | None, last: int) -> list[Words]:
        """Return the words of `value` between those of the numbers `first` and `last`, or [] if it has no such form."""
        prefix = "" if first is None else r"\s*".join(map(re.escape, self.spell_integer(first)[0]))
        suffix = r"\s*".join(map(re.escape, self.spell_integer(last)[0]))
        matches = (
            re.fullmatch(f"{prefix}(.+){suffix}", " ".join(form)) for form in self._format_number(value, self.rulesets)
        )
        return [tuple(match[1].split()) for match in matches if match][:1]

    def parse(self, tokens: Sequence[str]) -> Decimal | None:
        """Return the number that all of `tokens` denote, or None."""
        key = self._make_key([word for token in tokens for word in self._spell_token(token)])
        for prefix, sign in self._sign_keys.items():
            if key.startswith(prefix) and (value := self._parse_unsigned(key.removeprefix(prefix))) is not None:
                return sign * value
        return None

    def _spell_token(self, token: str) -> Words:
        """Return a numeral as words, digit by digit if it has a leading zero, and any other token unchanged."""
        if re.fullmatch("0[0-9]+", token):
            return tuple(word for digit in token for word in self._spell_token(digit))
        value = _parse_digits([token], self.base_language)
        return (token,) if value is None else next(iter(self.spell(value)), (token,))

    def _parse_unsigned(self, key: str) -> Decimal | None:
        """Return the value of `key`: an integer, a digit string, an integer "and a half", or a decimal fraction."""
        if (integer := self._parse_integer(key)) is not None:
            return Decimal(integer)
        if digits := self._parse_digit_string(key):
            return Decimal(digits)
        for half in self._half_keys:
            if key.endswith(half) and (integer := self._parse_integer(key.removesuffix(half))) is not None:
                return integer + _HALF
        if key.endswith(tuple(self.conventions.denominators)) and (decimals := self._parse_decimals(key)):
            return Decimal(f"0.{decimals}")
        for point in self._point_keys:
            for head, tail in _split_at_each(key, point):
                integer = self._parse_integer(head) if head else 0 if self.base_language == "en" else None
                if integer is not None and (decimals := self._parse_decimals(tail)):
                    return Decimal(f"{integer}.{decimals}")
        return None

    def _parse_decimals(self, key: str) -> str | None:
        """Return the digits after a decimal separator: "two five", "twenty five" or "twenty five hundredths"."""
        digit_count = 0
        for word, count in self.conventions.denominators.items():
            if key.endswith(word):
                key, digit_count = key.removesuffix(word), count
        if (integer := self._parse_integer(key)) is not None:
            return f"{integer:0{digit_count}}" if integer < 10 ** (digit_count or 2) else None
        return self._parse_digit_string(key)

    def _parse_digit_string(self, key: str) -> str | None:
        """Return the digits that `key` names one by one, or None if it is not a sequence of digit words."""
        digits_by_end = {0: ""}
        for start in range(len(key)):
            for word, digit in self._digit_keys.items() if start in digits_by_end else ():
                if key.startswith(word, start):
                    digits_by_end.setdefault(start + len(word), f"{digits_by_end[start]}{digit}")
        return digits_by_end.get(len(key))

    def _parse_integer(self, key: str, limit: int = 10**9) -> int | None:
        """Return the value of `key` if it is below `limit`: a listed number, or multiplier x unit + remainder."""
        if (listed := self._listed_numbers.get(key)) is not None:
            return listed if listed < limit else None
        for unit, word, fixed_multiplier in self._unit_keys:
            for head, tail in _split_at_each(key, word) if unit < limit and word in key else ():
                if fixed_multiplier:
                    multiplier = None if head else fixed_multiplier
                else:
                    multiplier = self._parse_integer(head, min(unit, 10_000)) if head else 1
                remainder = multiplier and self._parse_integer(tail, unit) if tail else 0
                if multiplier and remainder is not None and bool(remainder) == bool(tail):
                    if self.conventions.omits_last_unit and remainder < 10 and not word.endswith("零"):
                        remainder *= unit // 10
                    value = multiplier * unit + remainder
                    return value if value < limit else None
        return None

    @cached_property
    def _listed_numbers(self) -> dict[str, int]:
        """The keys of the numbers below 200 and of the hundreds, which are too irregular to derive."""
        values = [*range(200), *range(200, 1000, 100)]
        listed = {key: value for value in values for key in self._get_keys(value)}
        if self.conventions.omits_last_unit:
            # Within a larger number, the leading 一 of 10 to 19 is spoken.
            listed |= {f"一{key}": value for value in range(10, 20) for key in self._get_keys(value)}
        return listed

    @cached_property
    def _unit_keys(self) -> list[tuple[int, str, int]]:
        """(unit, key, fixed multiplier), the largest unit first. A key includes any conjunction before the remainder.

        The multiplier is 0 where a number before the key gives it, as for "thousand", and 2 for "doscientos".
        """
        entries = set()
        for unit, multiplier, remainder in product(self._find_units(), (*range(1, 10), 11, 37), (0, 7, 37, 80)):
            prefixes, suffixes = self._get_keys(multiplier), self._get_keys(remainder) if remainder else [""]
            for key in self._get_keys(multiplier * unit + remainder):
                for word in (key.removesuffix(suffix) for suffix in suffixes if key.endswith(suffix)):
                    entries |= {(unit, word, multiplier)} if multiplier < 10 else set()
                    entries |= {(unit, word.removeprefix(prefix), 0) for prefix in prefixes if word.startswith(prefix)}
        return sorted(entries, key=lambda entry: (-entry[0], -len(entry[1]), entry))

    def _find_units(self) -> list[int]:
        """Return the powers of ten with a word of their own: 10,000 in Chinese, but not in English."""
        units = [100]
        for power in (10**exponent for exponent in range(3, 9)):
            pairs = product(self.spell_integer(7 * power // units[-1]), self.spell_integer(7 * power))
            if not any(form[: len(multiplier)] == multiplier for multiplier, form in pairs):
                units.append(power)
        return units

    @cached_property
    def _digit_keys(self) -> dict[str, int]:
        digit_keys = {key: digit for digit in range(10) for key in map(self._make_key, self.spell_integer(digit))}
        return digit_keys | dict(self.conventions.digits)

    @cached_property
    def _sign_keys(self) -> dict[str, int]:
        negative = [*map(self._make_key, self.minus_words), "minus", "-"]
        return {"": 1, "plus": 1, "+": 1} | dict.fromkeys(negative, -1)

    @cached_property
    def _point_keys(self) -> list[str]:
        return [*map(self._make_key, self.point_words), *self.conventions.integer_suffixes]

    @cached_property
    def _half_keys(self) -> list[str]:
        return [self._make_key(half.split()) for half in self.conventions.half]

    def _get_keys(self, value: int) -> list[str]:
        forms = self.spell_integer(value) + self._format_number(value, self.case_rulesets)
        return list(dict.fromkeys(map(self._make_key, forms)))

    def _make_key(self, words: Sequence[str]) -> str:
        key = "".join(self.conventions.canonical_words.get(word, word) for word in " ".join(words).casefold().split())
        if self.conventions.ignores_diacritics:
            return "".join(letter for letter in unicodedata.normalize("NFD", key) if not unicodedata.combining(letter))
        return key

    def find_fraction_words(self, words: Sequence[str]) -> set[int]:
        """Return the indices of those `words` that are part of a fraction, such as "and a half"."""
        conventions = self.conventions
        return self.find_phrases(words, (*conventions.half, *conventions.fractions, *conventions.denominators))

    def find_phrases(self, words: Sequence[str], phrases: Sequence[str]) -> set[int]:
        """Return the indices of those `words` that are part of an occurrence of one of the `phrases`."""
        indices: set[int] = set()
        for phrase in map(str.split, phrases):
            for start, length in product(range(len(words)), range(1, len(phrase) + 1)):
                if self._make_key(words[start : start + length]) == self._make_key(phrase):
                    indices.update(range(start, min(start + length, len(words))))
        return indices


def _split_at_each(text: str, separator: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and the text after each occurrence of `separator` in `text`."""
    for match in re.finditer(re.escape(separator), text):
        yield text[: match.start()], text[match.end() :]

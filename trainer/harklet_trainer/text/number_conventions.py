"""Common spoken forms of numbers that the spell-out rules of Unicode's CLDR lack. The tables are model-labelled."""
# ruff: noqa: RUF001

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class NumberConventions:
    """The additions to one language's CLDR rules.

    rulesets: CLDR rulesets for further genders and cases, without their prefix "spellout-cardinal-".
    minus, point: further words for the sign and for the decimal separator.
    half: the words after an integer that add 0.5.
    percent: a unit that contains a number word, but doesn't change the value.
    fractions: words that change a value, but that the parser doesn't support.
    denominators: words that follow the decimal digits, and the digit count that each implies.
    integer_suffixes: the words that precede those digits instead of a decimal separator.
    digits: words for a digit in a digit string only.
    variants: (pattern, replacement) pairs. Each derives one more common form from a form's space-separated words.
    corrections: (pattern, replacement) pairs for all CLDR output, mostly to split compounds into shared words.
    canonical_words: for each variant of a word, the form that the parser replaces it with.
    ignores_diacritics: diacritics are optional in the script.
    omits_last_unit: a lone digit after a unit counts the next smaller unit, so that 一百五 is 150.
    """

    rulesets: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    point: tuple[str, ...] = ()
    half: tuple[str, ...] = ()
    percent: tuple[str, ...] = ()
    fractions: tuple[str, ...] = ()
    denominators: Mapping[str, int] = field(default_factory=dict)
    integer_suffixes: tuple[str, ...] = ()
    digits: Mapping[str, int] = field(default_factory=dict)
    variants: tuple[tuple[str, str], ...] = ()
    corrections: tuple[tuple[str, str], ...] = ()
    canonical_words: Mapping[str, str] = field(default_factory=dict)
    ignores_diacritics: bool = False
    omits_last_unit: bool = False


DECIMAL_POINT_LANGUAGES = frozenset(
    {"am", "ar", "cy", "en", "fil", "ga", "he", "hi", "ja", "ko", "ms", "mt", "my", "ne", "sw", "ta", "th", "yue", "zh"}
)
"""In these, "1,500" is 1500 and "1.500" is 1.5. In all others it is the reverse."""

_CHINESE = NumberConventions(
    minus=("零 下",),
    digits={"幺": 1},
    corrections=(("〇", "零"),),
    canonical_words=dict(zip("兩點負萬億〇", "两点负万亿零", strict=True)),
    omits_last_unit=True,
)

CONVENTIONS = {
    "ar": NumberConventions(
        minus=("سالب",),
        half=("و نصف",),
        corrections=(
            (r"(?<!\S)و(?!احد)(?=\S)", "و "),
            ("(ية|ة) (?=مائة)", " "),
            ("إحدى", "أحد"),
            ("ألفين?", "ألفان"),
        ),
        canonical_words={"مئة": "مائة", "مئتان": "مائتان", "ألفين": "ألفان", "ألفي": "ألفان", "ألفا": "ألفان"},
        ignores_diacritics=True,
    ),
    "de": NumberConventions(
        rulesets=("n", "r", "m"),
        half=("einhalb",),
        fractions=("halb", "viertel", "dutzend"),
        digits={"zwo": 2},
        variants=((r"^ein (?=hundert|tausend)", ""),),
    ),
    "en": NumberConventions(
        minus=("negative",),
        half=("and a half",),
        percent=("per cent",),
        fractions=("half", "quarter", "quarters", "third", "thirds", "dozen"),
        digits={"oh": 0},
        variants=((r"^one (?=hundred|thousand|million)", "a "), (r"^one (?=hundred|thousand)", "")),
    ),
    "es": NumberConventions(
        point=("punto",), half=("y medio", "y media"), percent=("por ciento",), fractions=("cuarto",)
    ),
    "fa": NumberConventions(half=("و نیم",), variants=(("^یک (?=هزار)", ""),)),
    "fr": NumberConventions(
        half=("et demi",),
        percent=("pour cent",),
        fractions=("demie", "quart", "douzaine"),
        canonical_words={"vingts": "vingt", "cents": "cent"},
    ),
    "he": NumberConventions(
        rulesets=("masculine-standalone",),
        half=("ו חצי",),
        variants=((r"(?<=\S) (?=(עשרים|שלושים|ארבעים|חמישים|שישים|שבעים|שמונים|תשעים)$)", " ו "),),
        corrections=((r"(?<!\S)ו(?=\S)", "ו "),),
        ignores_diacritics=True,
    ),
    "hi": NumberConventions(minus=("माइनस",)),
    "id": NumberConventions(minus=("minus", "min")),
    "it": NumberConventions(
        half=("e mezzo", "e mezza"), percent=("per cento",), fractions=("quarto",), ignores_diacritics=True
    ),
    # The first phone of 百 and 千 changes after some digits, so each such pair is one word.
    "ja": NumberConventions(
        corrections=(("・", " 点 "), (r"([三六八]) 百", r"\1百"), (r"([三八]) 千", r"\1千"), ("零", "〇")),
        canonical_words={"零": "〇"},
    ),
    "ko": NumberConventions(
        rulesets=("sinokorean", "native", "native-attributive"),
        minus=("영하",),
        corrections=((r"([십백천만억열쉰]|스물|서른|마흔|예순|일흔|여든|아흔)", r"\1 "), ("점", " 점 "), ("공", "영")),
        digits={"공": 0},
    ),
    "nl": NumberConventions(half=("en een half",), corrections=((r"honderd", "honderd "),)),
    "pl": NumberConventions(rulesets=("feminine-accusative", "masculine-genitive"), half=("i pół",)),
    "pt": NumberConventions(point=("ponto",), half=("e meio", "e meia"), percent=("por cento",)),
    "ru": NumberConventions(
        rulesets=("feminine-accusative", "masculine-genitive", "feminine-genitive"),
        point=("и", "точка", "запятая"),
        half=("с половиной",),
        denominators={"десятая": 1, "десятых": 1, "сотая": 2, "сотых": 2, "тысячная": 3, "тысячных": 3},
        variants=((r"^одн\w+ (?=тысяч)", ""),),
        integer_suffixes=("целая", "целых"),
        canonical_words={"трёх": "трех", "четырёх": "четырех"},
    ),
    "th": NumberConventions(minus=("ติด ลบ",), variants=((r"(?<=\S) หนึ่ง$", " เอ็ด"),)),
    "tr": NumberConventions(half=("buçuk",)),
    "vi": NumberConventions(
        percent=("phần trăm",), variants=((r"\blẻ\b", "linh"), (r"\bnghìn\b", "ngàn"), (r"\btư$", "bốn"))
    ),
    "yue": replace(_CHINESE, digits={}),
    "zh": _CHINESE,
}

"""Pronunciations of number words in the languages where eSpeak NG misreads them. The tables are model-labelled.

eSpeak NG omits the vowels of Arabic and Hebrew words, can't read Japanese kanji, and misreads most Thai words. Its
pronunciations of digits are no substitute: Hebrew 80, Japanese 100 and Thai 20 are all wrong.
"""
# ruff: noqa: RUF001

from collections.abc import Mapping
from functools import cache

from harklet_trainer.text.voices import get_base_language

_TABLES = {
    "ar": """
        صفر s̪ ˈi f r; واحد w ˈaː ħ i d; واحدة w ˈaː ħ i d a
        إثنان ʔ i θ n ˈaː n, ʔ i θ n ˈeː n; إثنتان ʔ i θ n a t ˈaː n
        ثلاثة θ a l ˈaː θ a, θ a l ˈaː θ a t a; أربعة ʔ ˈa r b a ʕ ˌa; خمسة x ˈa m s a; ستة s ˈi tː a
        سبعة s ˈa b ʕ ˌa; ثمانية θ a m ˈaː n i j ˌa; تسعة t ˈi s ʕ ˌa; عشرة ʕ ˈa ʃ a r ˌa
        أحد ʔ ˈa ħ a d ˌa; إثنا ʔ ˈi θ n aː; إثنتا ʔ i θ n ˈa t aː; عشر ʕ ˈa ʃ a r
        عشرون ʕ i ʃ r ˈuː n, ʕ i ʃ r ˈiː n; ثلاثون θ a l aː θ ˈuː n, θ a l aː θ ˈiː n
        أربعون ʔ a r b a ʕ ˈuː n, ʔ a r b a ʕ ˈiː n; خمسون x a m s ˈuː n, x a m s ˈiː n
        ستون s i tː ˈuː n, s i tː ˈiː n; سبعون s a b ʕ ˈuː n, s a b ʕ ˈiː n
        ثمانون θ a m aː n ˈuː n, θ a m aː n ˈiː n; تسعون t i s ʕ ˈuː n, t i s ʕ ˈiː n
        ثلاث θ a l ˈaː θ u; أربع ʔ ˈa r b a ʕ u; خمس x ˈa m s u; ست s ˈi tː u; سبع s ˈa b ʕ u
        ثمان θ a m ˈaː n i; تسع t ˈi s ʕ u
        مائة m ˈi ʔ a; مائتان m i ʔ a t ˈaː n, m i ʔ a t ˈeː n; ألف ʔ ˈa l f
        ألفان ʔ a l f ˈaː n, ʔ a l f ˈeː n; آلاف ʔ aː l ˈaː f; مليون m i l j ˈuː n
        و w a; ناقص n ˈaː q i s̪; سالب s ˈaː l i b; فاصل f ˈaː s̪ i l, f ˈaː s̪ i l a; نصف n ˈi s̪ f
    """,
    "he": """
        אפס ˈe f e s; אחת a χ ˈa t; אחד e χ ˈa d; שתיים ʃ t ˈa j i m; שניים ʃ n ˈa j i m, ʃ n ˈe j m
        שתים ʃ t ˈe j m; שני ʃ n ˈe j; שתי ʃ t ˈe j; שלוש ʃ a l ˈo ʃ, ʃ l ˈo ʃ; שלושה ʃ l o ʃ ˈa
        ארבע ˈa ʁ b a; ארבעה a ʁ b a ʔ ˈa; חמש χ a m ˈe ʃ; חמישה χ a m i ʃ ˈa; שש ʃ ˈe ʃ; שישה ʃ i ʃ ˈa
        שבע ʃ ˈe v a, ʃ v ˈa; שבעה ʃ i v ʔ ˈa; שמונה ʃ m ˈo n e, ʃ m o n ˈa; תשע t ˈe ʃ a, t ʃ ˈa; תשעה t i ʃ ʔ ˈa
        עשר ˈe s e ʁ, a s ˈa ʁ; עשרה e s ʁ ˈe, a s a ʁ ˈa; עשרים e s ʁ ˈi m; שלושים ʃ l o ʃ ˈi m
        ארבעים a ʁ b a ʔ ˈi m; חמישים χ a m i ʃ ˈi m; שישים ʃ i ʃ ˈi m; שבעים ʃ i v ʔ ˈi m
        שמונים ʃ m o n ˈi m; תשעים t i ʃ ʔ ˈi m; מאה m ˈe ʔ a; מאתיים m a t ˈa j i m; מאות m e ʔ ˈo t
        אלף ˈe l e f; אלפיים a l p ˈa j i m; אלפים a l a f ˈi m; שלושת ʃ l ˈo ʃ e t; ארבעת a ʁ b ˈa ʔ a t
        חמשת χ a m ˈe ʃ e t; ששת ʃ ˈe ʃ e t; שבעת ʃ v ˈa t, ʃ i v ʔ ˈa t; שמונת ʃ m o n ˈa t; תשעת t i ʃ ʔ ˈa t
        עשרת a s ˈe ʁ e t; מיליון m i l j ˈo n; ו v e; מינוס m ˈi n u s; נקודה n e k u d ˈa; חצי χ ˈe ts i
    """,
    "ja": """
        〇 z ˈe ɽ o, ɽ ˈe i; 一 ˈi tɕ i; 二 n ˈi; 三 s ˈa ɴ; 四 j ˈo ɴ, ɕ ˈi; 五 ɡ ˈo; 六 ɽ ˈo k ɯ
        七 n ˈa n a, ɕ ˈi tɕ i; 八 h ˈa tɕ i; 九 kʲ ˈɯː, k ˈɯ; 十 dʑ ˈɯː
        百 ç ˈa k ɯ; 三百 s ˈa m bʲ a k ɯ; 六百 ɽ o pʲ ˈa k ɯ; 八百 h a pʲ ˈa k ɯ
        千 s ˈe ɴ; 三千 s a n z ˈe ɴ; 八千 h a sː ˈe ɴ; 万 m ˈa ɴ; 億 ˈo k ɯ
        点 t ˈe ɴ; マイナス m ˈa i n a s ɯ
    """,
    "th": """
        ศูนย์ s ˈuː n; หนึ่ง n ˈɯ ŋ; สอง s ˈɔː ŋ; สาม s ˈaː m; สี่ s ˈiː; ห้า h ˈaː; หก h ˈo k; เจ็ด tɕ ˈe t
        แปด p ˈɛː t; เก้า k ˈaː w; สิบ s ˈi p; ยี่ j ˈiː; เอ็ด ʔ ˈe t; ร้อย r ˈɔː j, l ˈɔː j; พัน pʰ ˈa n
        หมื่น m ˈɯː n; แสน s ˈɛː n; ล้าน l ˈaː n; ติด t ˈi t; ลบ l ˈo p; จุด tɕ ˈu t
    """,
}
"""Entries end at a semicolon or a line break. Each is a word and its pronunciations, which commas separate."""


@cache
def get_number_pronunciations(language: str) -> Mapping[str, list[tuple[str, ...]]]:
    """Return the pronunciations, as IPA segments, of each word that `spell_number` writes in `language`.

    The mapping is empty for the languages whose number words eSpeak NG reads correctly.
    """
    table = _TABLES.get(get_base_language(language), "")
    entries = (entry.split(maxsplit=1) for entry in table.replace(";", "\n").splitlines() if entry.strip())
    return {word: [tuple(ipa.split()) for ipa in alternatives.split(",")] for word, alternatives in entries}

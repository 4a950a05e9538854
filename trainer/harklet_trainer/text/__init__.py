"""The text front end: normalization, numbers, lexicons, grapheme-to-phoneme conversion and the phone inventory."""

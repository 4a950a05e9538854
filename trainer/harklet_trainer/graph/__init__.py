"""Grammars and language models, compiled to the decoder's search graph."""

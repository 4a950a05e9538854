"""A microphone for the host platform, which reads 16-bit samples at 16 kHz from standard input."""

"""The lowest layer of Harklet: the model and its file, audio, data sets and errors."""

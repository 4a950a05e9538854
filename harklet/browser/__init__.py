"""The web page of `harklet try`, which runs a model on the browser's microphone."""

"""The recipe of the bundled encoders: `python -m harklet.trainer.pretraining --help`."""

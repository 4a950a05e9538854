"""The command line of pretraining: `python -m harklet.trainer.pretraining`."""

"""Speaker adaptation of a trained model to a few recordings, by VTLN, MLLR and MAP."""

"""Data augmentation and synthetic data: other voices, reverberation, background audio and negative examples."""

"""Speaker identification with a GMM-UBM: the bundled `ubm`, `enrollment` of speakers, and the training `recipe`."""

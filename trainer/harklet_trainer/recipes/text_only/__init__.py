"""Models built from text, by concatenating the states of pretrained phones. No gradient descent is involved."""

"""Connected-word recognition under a grammar or a language model, trained on transcribed clips."""

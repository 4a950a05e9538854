"""One recipe for each kind of model: its HMM states, search graph, training objective and threshold policy."""

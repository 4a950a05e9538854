"""Traversal of word graphs, for checking which phrases they accept."""

from harklet_trainer.graph.word_graph import END_NODE, START_NODE, group_by_source


def find_best_path(word_graph, words):
    """Return the weight and the labels of the best path that accepts `words`, or None if no path does.

    The labels are the words and the {tags}. As in the decoder, there is one pass through the epsilon arcs per word.
    """

    def relax_node(tokens, node, weight, labels):
        if node not in tokens or weight > tokens[node][0]:
            tokens[node] = weight, labels

    def follow_epsilon_arcs(tokens):
        for arc in word_graph.epsilon_arcs:
            if arc.source in tokens:
                weight, labels = tokens[arc.source]
                tags = [] if arc.tag is None else [f"{{{arc.tag}}}"]
                relax_node(tokens, arc.target, weight + arc.weight, labels + tags)
        return tokens

    tokens = follow_epsilon_arcs({START_NODE: (0, [])})
    for word in words:
        next_tokens = {}
        for arc in word_graph.arcs:
            if arc.word == word and arc.source in tokens:
                weight, labels = tokens[arc.source]
                relax_node(next_tokens, arc.target, weight + arc.weight, [*labels, word])
        tokens = follow_epsilon_arcs(next_tokens)
    return tokens.get(END_NODE)


def iterate_paths(word_graph):
    """Yield the arcs of each path from START_NODE to END_NODE of the acyclic `word_graph`."""
    outgoing, stack = group_by_source(word_graph.all_arcs), [(START_NODE, ())]
    while stack:
        node, path = stack.pop()
        if node == END_NODE:
            yield path
        stack += [(arc.target, (*path, arc)) for arc in outgoing[node]]

"""Gives each node the name of the layer that it came from, which profiles and errors then show."""

from dataclasses import replace

from aar.graph.core import Graph, Node


class Names:
    def __init__(self, window: Node) -> None:
        self._names = {window: window.name}

    def claim(self, node: Node, name: str) -> None:
        """Name `node`, and all before it that have no name yet. With an empty name they keep their operator's."""
        pending = [node]
        while pending:
            if (node := pending.pop()) not in self._names:
                self._names[node] = name or node.name
                pending += node.inputs

    def graph(self, output: Node) -> Graph:
        return Graph(output).rewrite(
            lambda node, inputs: replace(node, inputs=inputs, name=self._names.get(node, node.name))
        )

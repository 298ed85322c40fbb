"""Every head: what turns a graph's output vector into a label."""

from aar.graph.heads.base import Head, Largest
from aar.graph.heads.linear import Linear
from aar.graph.heads.neighbours import Neighbours
from aar.graph.heads.svm import Svm
from aar.graph.heads.trees import Trees

__all__ = ["Head", "Largest", "Linear", "Neighbours", "Svm", "Trees"]

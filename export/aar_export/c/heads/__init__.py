"""Lowers a head to constants and one kernel call."""

from typing import Literal, TypeAlias

from aar.errors import ModelError
from aar.graph.core import Tensor
from aar.graph.heads import Head, Largest, Linear, Neighbours, Svm, Trees
from aar_export.c.heads.linear import lower_linear
from aar_export.c.heads.neighbours import lower_neighbours
from aar_export.c.heads.svm import lower_svm
from aar_export.c.heads.tree_tables import lower_tree_tables
from aar_export.c.source import CSource, HeadCall

TreeStyle: TypeAlias = Literal["tables", "m2cgen"]


def lower_head(
    head: Head, vector: Tensor, source: CSource, trees: TreeStyle = "tables", flash_bytes: int | None = None
) -> HeadCall:
    """`flash_bytes` is what m2cgen's code may take; tables are fitted to a budget by `cut_head` instead."""
    match head:
        case Trees() if trees == "m2cgen":
            from aar_export.c.heads.tree_branches import lower_tree_branches  # m2cgen is slow to import

            return lower_tree_branches(head, vector, source, flash_bytes)
        case Trees():
            return lower_tree_tables(head, vector, source)
        case Neighbours():
            return lower_neighbours(head, source)
        case Svm():
            return lower_svm(head, source)
        case Linear():
            return lower_linear(head, source)
        case Largest():
            source.use("aar_largest")
            params = source.struct("aar_largest_params", "largest", length=vector.size)
            return HeadCall(f"aar_largest_{vector.dtype}", params)
    raise ModelError(f"there is no C kernel for a {type(head).__name__} head")

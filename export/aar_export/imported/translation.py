"""From another tool's network to a graph, or to one refusal that lists all that stands in the way."""

from aar.errors import ModelError
from aar.graph import build
from aar.graph.core import Graph, Input, Node
from aar.graph.frontend.names import Names
from aar.graph.frontend.obstacles import Obstacles, require
from aar.graph.frontend.view import View, require_size
from aar.graph.passes.simplify import simplify, without_repeats
from aar_export.imported.original import Original
from aar_export.imported.statement import Statement

VERDICT = "the model cannot be imported"
_MAX_CLASSES = 500
_NEEDS_DATA = (
    "it is not int8 throughout, so it is quantised here, on real inputs. Give --data with a .npy file of them, "
    "or with recordings and --rate, --channels and --units"
)


def translate(
    original: Original, statement: Statement | None, labels: int = 0, has_data: bool = True
) -> tuple[Graph, int]:
    """The graph, and how many classes it scores: 0 if its output is not one row of scores."""
    obstacles = Obstacles()
    with obstacles.at("its input"):
        require_size(original.shape)
        require(
            original.shape[:1] == (1,) and all(original.shape), f"it is {list(original.shape)}; its batch must be 1"
        )
    obstacles.refuse(VERDICT)
    x = View.of(Node(Input(), (), original.input, "window"), original.shape)
    with obstacles.at("its stated input"):
        x = statement.input(original.shape, original.input_format) if statement else x
    window = Graph(x.node).input
    names = Names(window)
    names.claim(x.node, "input")
    for place, reason in original.refused:
        obstacles.add(place, reason)
    output = original.translate(x, names, obstacles)
    classes = (
        output.shape[-1] if output and output.rank and 1 < output.places.size == output.shape[-1] <= _MAX_CLASSES else 0
    )
    if output and labels and labels != classes:
        gives = f"tells {classes} classes apart" if classes else "gives no row of class scores"
        obstacles.add("--labels", f"the model {gives}, and {labels} labels were given")
    if not (has_data or original.int8_file):
        obstacles.add("its calibration", _NEEDS_DATA)
    obstacles.refuse(VERDICT)
    if output is None or window not in Graph(output.node).nodes or not Graph(output.matrix(1)).output.inputs:
        raise ModelError("the model's output is not computed from its input")
    if original.int8_file:
        return without_repeats(names.graph(output.matrix(1))), classes
    return simplify(names.graph(build.as_float(output.matrix(1)))), classes

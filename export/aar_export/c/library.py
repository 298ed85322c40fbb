"""Writes a quantised model as a plain C11 library."""

from dataclasses import dataclass
from pathlib import Path

import jinja2

from aar.graph.model import Model
from aar.hardware.targets import DEFAULT_CORE, TARGETS, Target
from aar.sensor import COUNTS_PER_DPS, COUNTS_PER_G
from aar_export.c import cmsis
from aar_export.c.calls import Calls
from aar_export.c.heads import TreeStyle, lower_head
from aar_export.c.kernel_files import FLAGS, STACK_BYTES, code_bytes, kernel_files
from aar_export.c.ops import lower
from aar_export.c.plan import make_plan, with_window_converted_for_each_reader
from aar_export.c.source import CSource, c_type, literal, string
from aar_export.c.steps import Step
from aar_export.stored import Kernels, Layer, Library

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__)),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(literal=literal, c_type=c_type, c_string=string)


@dataclass(frozen=True)
class Options:
    """How the C is made. The answers are the same for all of these."""

    kernels: Kernels = "tuned"
    trees: TreeStyle = "tables"
    cmsis_nn: Path | None = None  # the user's own copy of Arm's release
    flash_bytes: int | None = None  # lets m2cgen's C be refused before it is generated
    ram_bytes: int | None = None  # smaller tiles are taken to stay within it
    target: Target = TARGETS[DEFAULT_CORE]


def write_library(model: Model, folder: Path, kernels: Kernels = "tuned") -> Library:
    library, contents = generate(model, Options(kernels))
    save(contents, folder)
    return library


def save(contents: dict[str, bytes], folder: Path) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def generate(model: Model, options: Options) -> tuple[Library, dict[str, bytes]]:
    """The library's description, and its files by their place in c/."""
    source, vector = CSource(options.target), model.graph.output.tensor
    graph = with_window_converted_for_each_reader(model.graph)
    steps = lower(graph, options.kernels, source)
    head = lower_head(model.head, vector, source, options.trees, options.flash_bytes) if model.head else None
    room = None if options.ram_bytes is None else options.ram_bytes - STACK_BYTES[options.kernels]
    plan = make_plan(graph, steps, head.scratch_bytes if head else 0, room)
    calls = Calls(plan, source)
    if head:
        source.function(head.function)
    facts = {
        "model": model,
        "vector": vector,
        "head": head,
        "lines": calls.lines(),
        "output": calls.tensor(graph.output),
        "head_scratch": calls.memory(plan.head_scratch),
        "head_layer": len(steps),
        "arena_bytes": plan.arena_bytes,
        "source": source,
        "counts_per_g": COUNTS_PER_G,
        "counts_per_dps": COUNTS_PER_DPS,
    }
    texts = {name: _templates.get_template(f"{name}.j2").render(facts) for name in ("aar_model.h", "aar_model.c")}
    contents = {name: text.encode() for name, text in (texts | source.files).items()} | kernel_files(source.kernels)
    if "aar_cmsis" in source.kernels:
        contents |= cmsis.files(options.cmsis_nn)
    library = Library(
        kernels=options.kernels,
        core=options.target.name,
        sources=sorted(name for name in contents if name.endswith(".c")),
        include_dirs=sorted({Path(name).parent.as_posix() for name in contents if name.endswith(".h")}),
        compile_flags=FLAGS,
        layers=[*map(_layer, calls.steps), *([Layer(name="head", kernel=head.function, macs=0)] if head else [])],
        arena_bytes=plan.arena_bytes,
        constant_bytes=source.constant_bytes,
        flash_bytes=source.constant_bytes + code_bytes(source),
        ram_bytes=plan.arena_bytes + STACK_BYTES[options.kernels],
    )
    contents["CMakeLists.txt"] = _templates.get_template("CMakeLists.txt.j2").render(library=library).encode()
    return library, contents


def _layer(step: Step) -> Layer:
    nodes = (*step.fused, step.node)
    return Layer(name=nodes[0].name, kernel=step.kernel, macs=sum(node.op.macs(node) for node in nodes))

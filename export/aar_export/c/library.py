"""Writes a quantised model as a plain C11 library."""

from dataclasses import dataclass
from pathlib import Path

from aar.graph.guard import FLAGS as WINDOW_FLAGS
from aar.graph.model import Model
from aar.hardware.targets import DEFAULT_CORE, TARGETS, Target
from aar.sensor import COUNTS_PER_DPS, COUNTS_PER_G
from aar_export.c import cmsis, names
from aar_export.c.calls import Calls
from aar_export.c.description import Kernels, Layer, Library
from aar_export.c.heads import TreeStyle, lower_head
from aar_export.c.kernel_files import FLAGS, STACK_BYTES, code_bytes, kernel_files
from aar_export.c.ops import lower
from aar_export.c.ops.planar import decomposed
from aar_export.c.packages import package_files
from aar_export.c.plan import make_plan, with_window_converted_for_each_reader
from aar_export.c.sequence import lower_sequence
from aar_export.c.source import CSource
from aar_export.c.steps import Step
from aar_export.c.templates import render


@dataclass(frozen=True)
class Options:
    """How the C is made. The answers are the same for all of these."""

    kernels: Kernels = "tuned"
    trees: TreeStyle = "tables"
    cmsis_nn: Path | None = None  # the user's own copy of Arm's release
    flash_bytes: int | None = None  # lets m2cgen's C be refused before it is generated
    ram_bytes: int | None = None  # smaller tiles are taken to stay within it
    target: Target = TARGETS[DEFAULT_CORE]
    prefix: str | None = None  # in place of aar in the header's names, for two models in one source file

    def __post_init__(self) -> None:
        if self.prefix is not None:
            names.check_prefix(self.prefix)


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
    graph = decomposed(with_window_converted_for_each_reader(model.graph), options.kernels, options.target)
    steps = lower(graph, options.kernels, source)
    head = lower_head(model.head, vector, source, options.trees, options.flash_bytes) if model.head else None
    sequence = lower_sequence(model, source) if head else None
    outside_arena = STACK_BYTES[options.kernels] + model.state_bytes + (sequence.stack_bytes if sequence else 0)
    room = None if options.ram_bytes is None else options.ram_bytes - outside_arena
    plan = make_plan(graph, steps, max(head.scratch_bytes, sequence.scratch_bytes) if head and sequence else 0, room)
    calls = Calls(plan, source)
    scratch, linked_as = calls.memory(plan.head_scratch), options.prefix or f"aar_{model.hash[:8]}"

    def head_call(scores: str) -> str:
        assert head
        assert model.head
        return source.call(head.function, head.params, "vector", scores if model.head.score_count else "NULL", scratch)

    facts = {
        "model": model,
        "vector": vector,
        "head": head,
        "head_call": head_call,
        "sequence": sequence,
        "lines": calls.lines(),
        "output": calls.tensor(graph.output),
        "head_scratch": scratch,
        "head_layer": len(steps),
        "arena_bytes": plan.arena_bytes,
        "source": source,
        "counts_per_g": COUNTS_PER_G,
        "counts_per_dps": COUNTS_PER_DPS,
        "flags": WINDOW_FLAGS,
        "linked_as": linked_as,
        "renamed": () if options.prefix else names.ENTRY_POINTS,
    }
    texts = {"aar_model.c": render("aar_model.c", **facts), **_headers(render("aar_model.h", **facts), options.prefix)}
    # Kernels that are generated, or that call generated code, cannot be shared with another model.
    owner = options.prefix or (model.hash[:8] if source.files else None)
    contents = _encoded(texts | source.files) | names.linked_kernels(kernel_files(source.kernels), source.files, owner)
    if "aar_cmsis" in source.kernels:
        contents |= cmsis.files(options.cmsis_nn)
    code = code_bytes(source, own_cmsis_nn=options.cmsis_nn is not None)
    library = Library(
        kernels=options.kernels,
        core=options.target.name,
        linked_as=linked_as,
        sources=sorted(name for name in contents if name.endswith(".c")),
        include_dirs=sorted({Path(name).parent.as_posix() for name in contents if name.endswith(".h")}),
        compile_flags=FLAGS,
        layers=[*map(_layer, calls.steps), *([Layer(name="head", kernel=head.function, macs=0)] if head else [])],
        arena_bytes=plan.arena_bytes,
        state_bytes=model.state_bytes,
        constant_bytes=source.constant_bytes,
        flash_bytes=source.constant_bytes + code + (sequence.code_bytes if sequence else 0),
        ram_bytes=plan.arena_bytes + outside_arena,
    )
    return library, contents | _encoded(package_files(model, library, options.prefix))


def _headers(header: str, prefix: str | None) -> dict[str, str]:
    if prefix is None:
        return {"aar_model.h": header}
    own, aliases = names.with_prefix(header, prefix)
    return {f"{prefix}_model.h": own, "aar_model.h": render("aliases.h", prefix=prefix, aliases=aliases)}


def _encoded(texts: dict[str, str]) -> dict[str, bytes]:
    return {name: text.encode() for name, text in texts.items()}


def _layer(step: Step) -> Layer:
    nodes = (*step.fused, step.node)
    return Layer(name=nodes[0].name, kernel=step.kernel, macs=sum(node.op.macs(node) for node in nodes))

"""Runs a torch module once and records what it does to the window as a float graph."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from aar.errors import ModelError
from aar.graph import build
from aar.graph.core import Graph, Node
from aar.graph.passes.simplify import simplify
from aar.sensor import WindowShape
from aar_train.tracing.layers import FUNCTIONS, MODULES
from aar_train.tracing.values import Traced, UnsupportedError, require

# Questions about a tensor whose answers are the same for every window. A property such as `shape` is a "get".
_QUERIES = {"get", "size", "dim", "len", "numel", "is_floating_point", "is_contiguous"}


def trace(module: nn.Module, shape: WindowShape) -> Graph:
    """The float graph of `module`, which maps raw counts, float32 [batch, steps, channels], to a vector each."""
    device = next(module.parameters(), torch.empty(0)).device
    example = torch.zeros(2, shape.steps, len(shape.channels), device=device)
    tracer = _Tracer(example, build.window(shape.steps, len(shape.channels)))
    with ExitStack() as stack:
        stack.callback(module.train, module.training)
        for name, part in module.eval().named_modules():
            stack.enter_context(part.register_forward_pre_hook(partial(tracer.enter, name)))
            stack.enter_context(part.register_forward_hook(tracer.leave, with_kwargs=True))
        with torch.no_grad(), tracer:
            output = module(example)
    try:
        result = tracer.value(output)
    except UnsupportedError as error:
        raise ModelError(f"the module's result cannot be exported: {error}") from error
    if not isinstance(result, Traced):
        raise ModelError("the module must return one tensor, computed from the window")
    graph = Graph(build.as_float(build.reshape(result.oriented(False), 1)))
    return simplify(graph.rewrite(lambda node, inputs: replace(node, inputs=inputs, name=tracer.name(node))))


class _Tracer(TorchFunctionMode):
    def __init__(self, example: torch.Tensor, window: Node) -> None:
        super().__init__()
        # Each tensor is kept, so that its id is never reused. A string says why the graph does not have its value.
        self._values: dict[int, tuple[torch.Tensor, Traced | str]] = {id(example): (example, Traced(window))}
        self._names = {window: window.name}
        self._path: list[tuple[str, nn.Module]] = []

    def value(self, item: Any) -> Any:
        """`item`, with a Value for each tensor in it that depends on the window."""
        if type(item) in (list, tuple):
            return type(item)(map(self.value, item))
        if id(item) not in self._values:
            return item
        if isinstance(value := self._values[id(item)][1], str):
            raise UnsupportedError(value)
        return value

    def name(self, node: Node) -> str:
        return self._names.get(node, node.name)

    def enter(self, name: str, module: nn.Module, args: Any) -> None:
        self._path.append((name, module))

    def leave(self, module: nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if rule := MODULES.get(type(module)):
            tensor, weights = result if isinstance(result, tuple) else (result, None)
            self._record(type(module).__name__, partial(rule, module), args, kwargs, tensor)
            if weights is not None:
                self._values[id(weights)] = (weights, "it reads attention weights, which a device never stores")
        self._path.pop()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.strip("_")
        if any(type(module) in MODULES for _, module in self._path) or not self._depends([*args, *kwargs.values()]):
            return func(*args, **kwargs)
        try:
            result = func(*args, **kwargs)
        except RuntimeError as error:
            raise ModelError(f"{name} in {self._place()} cannot take this window: {error}") from error
        if name not in _QUERIES or isinstance(result, torch.Tensor):
            name = func.__self__.__name__ if name == "get" else name
            self._record(name, FUNCTIONS.get(name), args, kwargs, result)
        return result

    def _depends(self, item: Any) -> bool:
        return any(map(self._depends, item)) if type(item) in (list, tuple) else id(item) in self._values

    def _record(self, name: str, rule: Callable[..., Traced] | None, args: Any, kwargs: Any, result: Any) -> None:
        try:
            require(rule, "it is not supported")
            assert rule is not None
            value = rule(*self.value(args), **{key: self.value(item) for key, item in kwargs.items()})
            value = value.resized(result.shape)
        except (UnsupportedError, TypeError) as error:
            raise ModelError(f"{name} in {self._place()} cannot be exported: {error}") from error
        if id(result) in self._values and self._values[id(result)][1] != value:
            self._forget_views(result, f"it reads a tensor that {name} in {self._place()} changed through a view")
        self._values[id(result)] = (result, value)
        self._name_new(value.node)

    def _forget_views(self, changed: torch.Tensor, reason: str) -> None:
        for tensor, _ in list(self._values.values()):
            if tensor.untyped_storage().data_ptr() == changed.untyped_storage().data_ptr():
                self._values[id(tensor)] = (tensor, reason)

    def _name_new(self, node: Node) -> None:
        pending = [node]
        while pending:
            if (node := pending.pop()) not in self._names:
                self._names[node] = self._path[-1][0] or node.name
                pending += node.inputs

    def _place(self) -> str:
        name, module = self._path[-1]
        return f"layer {name} ({type(module).__name__})" if name else f"{type(module).__name__}.forward"

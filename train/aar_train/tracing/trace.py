"""Runs a torch module once and records what it does to the window as a float graph."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from aar.graph import build
from aar.graph.core import Graph, Node
from aar.graph.frontend.names import Names
from aar.graph.frontend.obstacles import Obstacles, UnknownError, UnsupportedError, require
from aar.graph.frontend.view import View
from aar.graph.passes.simplify import simplify
from aar.sensor import WindowShape
from aar_train.tracing.layers import FUNCTIONS, MODULES, MOVES, Results, Rule
from aar_train.tracing.values import MIXES_WINDOWS, Traced

# Questions about a tensor whose answers are the same for every window. A property such as `shape` is a "get".
_QUERIES = {"get", "size", "dim", "len", "numel", "is_floating_point", "is_contiguous"}
_VERDICT = "the module cannot be exported"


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
    with tracer.obstacles.at("its result"):
        result = tracer.value(output)
        require(isinstance(result, Traced), "it must be one tensor, computed from the window")
        require(result.batch_axis == 0 and result.shape[0] == 1, MIXES_WINDOWS)
    tracer.obstacles.refuse(_VERDICT)
    return simplify(tracer.names.graph(build.as_float(result.matrix(1))))


def _moved(function: Callable[..., Any], x: Traced, *args: Any, **kwargs: Any) -> Results:
    require(
        isinstance(x, Traced) and not _holds_view([*args, *kwargs.values()]), "an index must not depend on the window"
    )
    if function.__name__ == "pad":
        require(not kwargs.get("value") and not any(args[2:]), "it must pad with zeros")
    return x.through(lambda places: function(places, *args, **kwargs))


def _holds_view(item: Any) -> bool:
    return any(map(_holds_view, item)) if type(item) in (list, tuple) else isinstance(item, View)


class _Tracer(TorchFunctionMode):
    def __init__(self, example: torch.Tensor, window: Node) -> None:
        super().__init__()
        self.names, self.obstacles = Names(window), Obstacles()
        self._path: list[tuple[str, nn.Module]] = []
        # Each tensor is kept, so that its id is never reused. A string says why the graph does not have its value, and
        # None that it comes from a layer that is refused already.
        self._values: dict[int, tuple[torch.Tensor, Traced | str | None]] = {}
        self._keep(example, View.of(window, (1, *example.shape[1:])), "")

    def value(self, item: Any) -> Any:
        """`item`, with a `Traced` for each tensor in it that depends on the window."""
        if type(item) in (list, tuple):
            return type(item)(map(self.value, item))
        if id(item) not in self._values:
            return item
        if not isinstance(value := self._values[id(item)][1], Traced):
            raise UnknownError if value is None else UnsupportedError(value)
        return value

    def enter(self, name: str, module: nn.Module, args: Any) -> None:
        self._path.append((name, module))

    def leave(self, module: nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if rule := MODULES.get(type(module)):
            self._record(type(module).__name__, partial(rule, module), args, kwargs, result)
        self._path.pop()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.strip("_")
        if any(type(module) in MODULES for _, module in self._path) or not self._depends([*args, *kwargs.values()]):
            return func(*args, **kwargs)
        try:
            result = func(*args, **kwargs)
        except RuntimeError as error:
            self.obstacles.add(f"{name} in {self._place()}", f"it cannot take this window: {error}")
            self.obstacles.refuse(_VERDICT)
        if name not in _QUERIES or isinstance(result, torch.Tensor):
            name = func.__self__.__name__ if name == "get" else name
            if not name.startswith("new_") and name != "zeros_like":
                self._record(
                    name, partial(_moved, func) if name in MOVES else FUNCTIONS.get(name), args, kwargs, result
                )
        return result

    def _depends(self, item: Any) -> bool:
        return any(map(self._depends, item)) if type(item) in (list, tuple) else id(item) in self._values

    def _record(self, name: str, rule: Rule | None, args: Any, kwargs: Any, result: Any) -> None:
        tensors = [one for one in (result if isinstance(result, tuple | list) else [result]) if torch.is_tensor(one)]
        with self.obstacles.at(f"{name} in {self._place()}"):
            require(rule, "it is not supported")
            assert rule is not None
            try:
                values = rule(*self.value(args), **{key: self.value(item) for key, item in kwargs.items()})
            except TypeError as error:
                raise UnsupportedError(str(error)) from error
            for tensor, value in zip(tensors, [values] if isinstance(values, View) else values, strict=False):
                self._keep(tensor, value, name)
            return
        for tensor in tensors:
            self._values[id(tensor)] = (tensor, None)
            if tensor.shape[:1] == (2,) and tensor.numel():  # so that the layers after it can be judged too
                self._keep(tensor, View.unknown((1, *tensor.shape[1:])), name)

    def _keep(self, tensor: torch.Tensor, value: View | str, name: str) -> None:
        if isinstance(value, str):
            self._values[id(tensor)] = (tensor, value)
            return
        former = self._values.get(id(tensor), (None, None))[1]
        if isinstance(former, Traced) and former.node is not value.node:
            self._forget_views(tensor, f"it reads a tensor that {name} in {self._place()} changed through a view")
        self._values[id(tensor)] = (tensor, Traced.beside(value, tensor))
        self.names.claim(value.node, self._path[-1][0] if self._path else "")

    def _forget_views(self, changed: torch.Tensor, reason: str) -> None:
        for tensor, _ in list(self._values.values()):
            if tensor.untyped_storage().data_ptr() == changed.untyped_storage().data_ptr():
                self._values[id(tensor)] = (tensor, reason)

    def _place(self) -> str:
        name, module = self._path[-1]
        return f"layer {name} ({type(module).__name__})" if name else f"{type(module).__name__}.forward"

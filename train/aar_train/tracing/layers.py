"""How each torch function and each of our blocks becomes graph nodes.

A rule has the signature of the function of its name, with a `Traced` for each tensor that depends on the window. It
returns a view for each tensor of the result, or the reason why a device does not have that tensor.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from torch import Tensor, nn

from aar.graph import build, ops
from aar.graph.core import Node
from aar.graph.frontend import filters, layers
from aar.graph.frontend.obstacles import require
from aar.graph.frontend.view import View
from aar.graph.ops.planar import Sliding
from aar_train import blocks
from aar_train.tracing.values import Traced, numbers

Operand: TypeAlias = View | Tensor | float
Size: TypeAlias = int | Sequence[int]
Results: TypeAlias = Sequence[View | str]
Rule: TypeAlias = Callable[..., View | Results]


def _operand(value: Operand) -> layers.Operand:
    return value if isinstance(value, View) else numbers(value)


def _weights(value: Tensor | None) -> Any:
    require(not isinstance(value, View), "its weights must not depend on the window")
    return None if value is None else numbers(value)


def _slidings(axes: int, size: Size, stride: Size, padding: Size | str, dilation: Size = 1) -> list[Sliding]:
    pads = 0 if isinstance(padding, str) else padding
    rows = zip(*(np.broadcast_to(values, axes).tolist() for values in (size, stride, dilation, pads)), strict=True)
    slidings = [Sliding(size, stride, dilation, (pad, pad)) for size, stride, dilation, pad in rows]
    return [sliding.same(1) if padding == "same" else sliding for sliding in slidings]


def conv(
    x: Traced,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> View:
    x.axes(range(1, x.rank))
    axes = _slidings(len(weight.shape) - 2, weight.shape[2:], stride, padding, dilation)
    return filters.convolve_channels_first(x, _weights(weight), _weights(bias), *axes)


def linear(x: View, weight: Tensor, bias: Tensor | None = None) -> View:
    return layers.dense(x, layers.float_conv(_weights(weight), _weights(bias)))


def matmul(x: Traced, other: Tensor) -> View:
    require(isinstance(other, Tensor), "the second factor must be a constant matrix")
    return linear(x, other.t())


def recurrent(
    kind: type[ops.Gru | ops.Lstm],
    x: Traced,
    state: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> Results:
    """As torch.gru and torch.lstm, which nn.GRU and nn.LSTM call."""
    states = state if isinstance(state, tuple | list) else [state]
    require(all(isinstance(one, Tensor) and not one.any() for one in states), "its state must start from zeros")
    require(len(weights) == (2 + 2 * has_biases) * num_layers * (1 + bidirectional), "no proj_size")
    require(x.batch_axis == (not batch_first), "it would run over the batch; check batch_first")
    require(x.shape[x.batch_axis] == 1, "it may run over one sequence of each window")
    steps, remaining, finals = x[0] if batch_first else x[:, 0], map(numbers, weights), []
    for _ in range(num_layers):
        directions = []
        for backwards in (False, True)[: 1 + bidirectional]:
            entry, feedback = next(remaining), next(remaining)
            biases = (next(remaining), next(remaining)) if has_biases else (None, None)
            convs = layers.float_conv(entry, biases[0]), layers.float_conv(feedback, biases[1])
            directions.append(layers.recurrent(steps, kind, *convs, backwards))
            finals.append(directions[-1][0 if backwards else -1][None, None])
        steps = layers.concatenate(directions, 1)
    results = steps[None] if batch_first else steps[:, None], layers.concatenate(finals, 0)
    return (*results, "it reads an LSTM's cell, which a device does not keep")[: 1 + kind.states]


def batch_norm(
    x: Traced,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> View:
    require(not training, "it must keep running statistics")
    statistics = map(_weights, (running_mean, running_var, weight, bias))
    return layers.batch_norm(x, x.axes(1)[0], *statistics, epsilon=eps)


def layer_norm(
    x: Traced, normalized_shape: Size, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> View:
    require(np.size(normalized_shape) == 1, "it must normalise the last dimension alone")
    return layers.layer_norm(x, _weights(weight), _weights(bias), eps)


def activation(function: Literal["relu", "gelu", "sigmoid", "tanh"], x: Traced, *_: Any, **__: Any) -> View:
    return layers.each(x, ops.Activation(function))


def hardtanh(x: Traced, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> View:
    return layers.clip(x, min_val, max_val)


def clamp(x: Traced, min: float | None = None, max: float | None = None) -> View:
    return layers.clip(x, -np.inf if min is None else float(min), np.inf if max is None else float(max))


def leaky_relu(x: Traced, negative_slope: float = 0.01, inplace: bool = False) -> View:
    return layers.leaky_relu(x, negative_slope)


def prelu(x: Traced, weight: Tensor) -> View:
    return layers.leaky_relu(x, _weights(weight).reshape(-1, *[1] * (x.rank - 2)))


def elu(x: Traced, alpha: float = 1.0, inplace: bool = False) -> View:
    return layers.each(x, ops.Elu(alpha))


def silu(x: Traced, inplace: bool = False) -> View:
    return layers.multiply(x, activation("sigmoid", x))


def softmax(x: Traced, dim: int | None = None, **_: Any) -> View:
    return layers.over(x, x.axes(dim)[0], ops.Softmax())


def normalize(x: Traced, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: None = None) -> View:
    require(p == 2, "p must be 2")
    return layers.over(x, x.axes(dim)[0], ops.UnitNorm(eps))


def dropout(x: Traced, p: float = 0.5, training: bool = True, inplace: bool = False) -> View:
    require(not training, "it must be off in evaluation")
    return x


def max_pool(
    axes: int,
    x: Traced,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> View:
    slidings = _slidings(axes, kernel_size, stride or kernel_size, padding, dilation)
    return filters.pool_channels_first(x, True, slidings, False, ceil_mode)


def avg_pool(
    axes: int,
    x: Traced,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> View:
    require(divisor_override is None, "no divisor_override")
    slidings = _slidings(axes, kernel_size, stride or kernel_size, padding)
    return filters.pool_channels_first(x, False, slidings, count_include_pad, ceil_mode)


def adaptive_pool(summary: Callable[..., View], x: Traced, output_size: Size, return_indices: bool = False) -> View:
    require(np.all(np.equal(output_size, 1)), "the output size must be 1")
    return summary(x, x.axes(range(2, x.rank)))


def reduction(summary: Callable[..., View], x: Traced, dim: Size | None = None, keepdim: bool = False) -> View:
    result = summary(x, x.axes(dim))
    return result if keepdim else result.moved(lambda places: places.squeeze(tuple(x.axes(dim))))


def max_with_indices(x: Traced, dim: int | None = None, keepdim: bool = False) -> Results:
    return reduction(
        layers.largest, x, dim, keepdim
    ), "it reads where the largest value lies, which a device does not keep"


def cat(tensors: Sequence[Traced | Tensor], dim: int = 0) -> View:
    x = next(part for part in tensors if isinstance(part, Traced))
    parts = [part if isinstance(part, View) else np.split(numbers(part), 2, x.batch_axis)[0] for part in tensors]
    return layers.concatenate(parts, x.axes(dim)[0])


def stack(tensors: Sequence[Traced], dim: int = 0) -> View:
    require(all(isinstance(x, Traced) for x in tensors), "every part must depend on the window")
    return layers.concatenate([x.moved(lambda places: np.expand_dims(places, dim)) for x in tensors], dim)


def arithmetic(function: Callable[[layers.Operand, layers.Operand], View], a: Operand, b: Operand) -> View:
    return function(_operand(a), _operand(b))


def multihead_attention(module: nn.MultiheadAttention, *inputs: Traced, **options: Any) -> Results:
    masked = any(value is not None for key, value in options.items() if key.endswith("mask"))
    require(module.batch_first and not masked, "batch_first, and no mask")
    require(len(inputs) == 3, "query, key and value must be its only positional arguments")
    plain = module.in_proj_weight is not None and module.bias_k is None and not module.add_zero_attn
    require(plain, "no kdim, vdim, add_bias_kv or add_zero_attn")
    require(len({x.shape for x in inputs}) == 1, "queries, keys and values must have one size")
    weights = numbers(module.in_proj_weight).reshape(3, module.num_heads, module.head_dim, -1)
    biases = np.zeros(weights.shape[:3]) if module.in_proj_bias is None else numbers(module.in_proj_bias)
    biases = biases.reshape(weights.shape[:3])
    for part in (weights, biases):
        part[0] /= np.sqrt(module.head_dim)
    sources = list(map(_steps, inputs))
    heads = [
        build.apply(ops.Attention(), *map(build.dense, sources, weights[:, head], biases[:, head]))
        for head in range(module.num_heads)
    ]
    mixed = linear(_whole(build.apply(ops.Concat(), *heads)), module.out_proj.weight, module.out_proj.bias)
    return mixed, "it reads attention weights, which a device never stores"


def attention_pool(module: blocks.AttentionPool, x: Traced) -> View:
    score = numbers(module.score.weight)[0]  # the score's bias cancels in the softmax
    return _whole(build.apply(ops.AttentionPool(score, np.ones_like(score)), _steps(x)))[0]


def pearson(module: blocks.Correlations, x: Traced) -> View:
    return _whole(build.apply(ops.Pearson(), _steps(x)))[0]


def fixed(module: blocks.Fixed, x: Traced) -> View:
    require(not _steps(x).inputs, "it must be given the raw window")

    def graft(node: Node, inputs: tuple[Node, ...]) -> Node:
        return x.node if node is module.graph.input else replace(node, inputs=inputs)

    return _whole(module.graph.rewrite(graft).output)


def _steps(x: Traced) -> Node:
    require(x.rank == 3 and x.batch_axis == 0 and x.shape[0] == 1, "it takes [batch, steps, channels]")
    return x.matrix(x.shape[1])


def _whole(node: Node) -> View:
    return View.of(node, (1, node.tensor.rows, node.tensor.channels))


MODULES: dict[type[nn.Module], Rule] = {
    nn.MultiheadAttention: multihead_attention,
    blocks.AttentionPool: attention_pool,
    blocks.Correlations: pearson,
    blocks.Fixed: fixed,
}

# These only move values, so they need no rule: see `Traced.through`.
MOVES = {
    *("flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze", "contiguous", "clone", "detach", "float"),
    *("transpose", "swapaxes", "permute", "movedim", "t", "T", "mT", "flip", "roll", "expand", "repeat", "pad"),
    *("getitem", "narrow", "select", "split", "chunk", "unbind", "unfold"),
}

_RULES: tuple[Rule, ...] = (
    *(linear, matmul, batch_norm, layer_norm, softmax, normalize, cat, stack),
    *(hardtanh, clamp, leaky_relu, prelu, elu, silu),
)

# By the function's name, without the underscores of its in-place and operator forms.
FUNCTIONS: dict[str, Rule] = {
    **{rule.__name__: rule for rule in _RULES},
    **{name: partial(activation, name) for name in ("relu", "gelu", "sigmoid", "tanh")},
    **dict.fromkeys(("conv1d", "conv2d"), conv),
    **dict.fromkeys(("dropout", "dropout1d", "dropout2d"), dropout),
    **{f"max_pool{axes}d": partial(max_pool, axes) for axes in (1, 2)},
    **{f"avg_pool{axes}d": partial(avg_pool, axes) for axes in (1, 2)},
    **{f"adaptive_max_pool{axes}d": partial(adaptive_pool, layers.largest) for axes in (1, 2)},
    **{f"adaptive_avg_pool{axes}d": partial(adaptive_pool, layers.mean) for axes in (1, 2)},
    "gru": partial(recurrent, ops.Gru),
    "lstm": partial(recurrent, ops.Lstm),
    "relu6": lambda x, inplace=False: layers.clip(x, 0, 6),
    "hardsigmoid": lambda x, inplace=False: layers.hard_sigmoid(x),
    "hardswish": lambda x, inplace=False: layers.multiply(x, layers.hard_sigmoid(x)),
    "mean": partial(reduction, layers.mean),
    "sum": partial(reduction, partial(layers.mean, total=True)),
    "amax": partial(reduction, layers.largest),
    "max": max_with_indices,
    "concat": cat,
    "add": partial(arithmetic, layers.add),
    "mul": partial(arithmetic, layers.multiply),
    "sub": partial(arithmetic, layers.subtract),
    "div": partial(arithmetic, layers.divide),
    "rsub": lambda a, b: arithmetic(layers.subtract, b, a),
    "neg": lambda x: layers.multiply(x, -1.0),
}

"""How each torch function and each of our blocks becomes graph nodes.

A rule has the signature of the function of its name, with a `Traced` for each tensor that depends on the window.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from torch import Tensor, nn

from aar.graph import build, ops
from aar.graph.core import Node, Op
from aar_train import blocks
from aar_train.tracing.values import Traced, numbers, require

Operand: TypeAlias = Traced | Tensor | float
Size: TypeAlias = int | Sequence[int]


def _one(size: Size) -> int:
    return size if isinstance(size, int) else size[0]


def _along(x: Traced, dim: int, op: Op) -> Traced:
    """Apply `op` with torch's dimension `dim` as channels."""
    flipped = x.flips_for(dim)
    return Traced(build.apply(op, x.oriented(flipped)), flipped, x.rank)


def _each(x: Traced, op: Op) -> Traced:
    return replace(x, node=build.apply(op, x.node))


def conv1d(
    x: Traced,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Traced:
    require(groups in (1, x.shape[0]), "groups must be 1, or the number of input channels")
    total = _one(dilation) * (weight.shape[2] - 1) * (padding == "same")
    pads = (total // 2, total - total // 2) if isinstance(padding, str) else (_one(padding), _one(padding))
    offsets = np.zeros(len(weight), np.float32) if bias is None else numbers(bias)
    weights = np.ascontiguousarray(numbers(weight).transpose(0, 2, 1))
    return _along(x, 1, ops.Conv(weights, offsets, None, _one(stride), _one(dilation), pads, groups))


def linear(x: Traced, weight: Tensor, bias: Tensor | None = None) -> Traced:
    require(isinstance(weight, Tensor) and weight.ndim == 2, "the weights must be a constant matrix")
    node = build.dense(x.oriented(False), numbers(weight), None if bias is None else numbers(bias))
    return Traced(node, False, x.rank)


def matmul(x: Traced, other: Tensor) -> Traced:
    require(isinstance(other, Tensor), "the second factor must be a constant matrix")
    return linear(x, other.t())


def batch_norm(
    x: Traced,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Traced:
    require(not training, "it must keep running statistics")
    assert running_mean is not None
    assert running_var is not None
    standard = _along(x, 1, ops.Convert(0, numbers(running_mean), numbers((running_var + eps).rsqrt())))
    size = (-1,) if x.rank == 2 else (-1, 1)
    scaled = standard if weight is None else multiply(standard, weight.view(size))
    return scaled if bias is None else add(scaled, bias.view(size))


def layer_norm(
    x: Traced, normalized_shape: Size, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Traced:
    require(np.size(normalized_shape) == 1, "it must normalise the last dimension alone")
    ones = np.ones(x.shape[1], np.float32)
    gain, offset = ones if weight is None else numbers(weight), 0 * ones if bias is None else numbers(bias)
    return _along(x, -1, ops.LayerNorm(gain, offset, eps))


def activation(function: Literal["relu", "gelu", "sigmoid", "tanh"], x: Traced, *_: Any, **__: Any) -> Traced:
    return _each(x, ops.Activation(function))


def hardtanh(x: Traced, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Traced:
    require(min_val == 0, "the lower limit must be 0")
    return _each(x, ops.Activation("relu", max_val))


def silu(x: Traced, inplace: bool = False) -> Traced:
    return multiply(x, activation("sigmoid", x))


def softmax(x: Traced, dim: int | None = None, **_: Any) -> Traced:
    require(dim is not None, "it must be given its dim")
    assert dim is not None
    return _along(x, dim, ops.Softmax())


def normalize(x: Traced, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: None = None) -> Traced:
    require(p == 2, "p must be 2")
    return _along(x, dim, ops.UnitNorm(eps))


def dropout(x: Traced, p: float = 0.5, training: bool = True, inplace: bool = False) -> Traced:
    require(not training, "it must be off in evaluation")
    return x


def max_pool1d(
    x: Traced,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Traced:
    require((_one(padding), _one(dilation), ceil_mode) == (0, 1, False), "no padding, dilation or ceil_mode")
    return _along(x, 1, ops.MaxPool(_one(kernel_size), _one(stride or kernel_size)))


def avg_pool1d(
    x: Traced,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Traced:
    require((_one(padding), ceil_mode) == (0, False), "no padding or ceil_mode")
    return _along(x, 1, ops.AveragePool(_one(kernel_size), _one(stride or kernel_size)))


def adaptive_avg_pool1d(x: Traced, output_size: Size) -> Traced:
    require(_one(output_size) == 1, "the output size must be 1")
    return mean(x, 2)


def mean(x: Traced, dim: Size, keepdim: bool = False, total: bool = False) -> Traced:
    require(np.size(dim) == 1, "one dimension at a time")
    flipped = not x.flips_for(_one(dim))
    node = x.oriented(flipped)
    gain = np.full(node.tensor.channels, node.tensor.rows if total else 1, np.float32)
    return Traced(build.apply(ops.Mean(gain), node), flipped)


def amax(x: Traced, dim: Size, keepdim: bool = False) -> Traced:
    require(np.size(dim) == 1, "one dimension at a time")
    flipped = not x.flips_for(_one(dim))
    node = x.oriented(flipped)
    return Traced(build.apply(ops.MaxPool(node.tensor.rows, node.tensor.rows), node), flipped)


def transpose(x: Traced, dim0: int, dim1: int) -> Traced:
    require(x.rank == 3 and {dim0 % 3, dim1 % 3} == {1, 2}, "the batch dimension must stay as it is")
    return replace(x, flipped=not x.flipped)


def permute(x: Traced, *dims: Size) -> Traced:
    order = np.ravel(np.array(dims)) % x.rank
    return x if list(order) == sorted(order) else transpose(x, *order[1:])


def same_order(x: Traced, *_: Any, **__: Any) -> Traced:
    """The tracer gives every result the size that torch gave it, and that is all a reshape does."""
    return x


def getitem(x: Traced, index: Any) -> Traced:
    parts = [part for part in (index if isinstance(index, tuple) else (index,)) if part is not None]
    if parts[0] is Ellipsis:
        parts[:1] = [slice(None)] * (x.rank - len(parts) + 1)
    for dim, part in enumerate(parts):
        require(isinstance(part, int | slice), "an index must be a number or a slice")
        if part != slice(None):
            flipped = x.flips_for(dim)
            chosen = np.atleast_1d(np.arange(x.shape[not flipped])[part])
            require(len(chosen) and (np.diff(chosen) == 1).all(), "a slice must not be empty, and its step must be 1")
            x = _along(x, dim, ops.Convert.plain(len(chosen), int(chosen[0])))
    return x


def cat(tensors: Sequence[Traced], dim: int = 0) -> Traced:
    require(all(isinstance(x, Traced) for x in tensors), "every part must depend on the window")
    flipped = tensors[0].flips_for(dim)
    if flipped and not any(x.flipped for x in tensors):
        joined = build.apply(ops.Concat(), *(build.reshape(x.node, 1) for x in tensors))
        return Traced(build.reshape(joined, sum(x.shape[0] for x in tensors)))
    return Traced(build.apply(ops.Concat(), *(x.oriented(flipped) for x in tensors)), flipped, tensors[0].rank)


def stack(tensors: Sequence[Traced], dim: int = 0) -> Traced:
    require(tensors[0].rank == 2 and dim % 3, "only vectors can be stacked, behind the batch dimension")
    return replace(cat([Traced(x.oriented(False)) for x in tensors], 1), flipped=dim % 3 == 2)


def add(a: Operand, b: Operand) -> Traced:
    return _combine(ops.Add(), a, b)


def multiply(a: Operand, b: Operand) -> Traced:
    return _combine(ops.Multiply(), a, b)


def subtract(a: Operand, b: Operand) -> Traced:
    return add(a, multiply(b, -1.0) if isinstance(b, Traced) else -b)


def divide(a: Traced, b: Tensor | float) -> Traced:
    require(not isinstance(b, Traced), "the divisor must be a constant")
    return multiply(a, 1 / b)


def _combine(op: ops.Add | ops.Multiply, a: Operand, b: Operand) -> Traced:
    if not isinstance(a, Traced) or (isinstance(b, Traced) and b.node.tensor.size > a.node.tensor.size):
        a, b = b, a
    assert isinstance(a, Traced)
    if isinstance(b, Traced):
        require(a.rank == b.rank, "both tensors must have as many dimensions")
        other = b.oriented(a.flipped)
    else:
        values = np.atleast_2d(numbers(b))
        require(values.size == np.prod(values.shape[-2:]), "a constant must have no batch dimension")
        values = values.reshape(values.shape[-2:])
        values = values.T if a.flipped else values
        if len(values) == 1 and values.size in (1, a.node.tensor.channels):
            zeros = np.zeros(a.node.tensor.channels, np.float32)
            offset, gain = (zeros - values[0], zeros + 1) if isinstance(op, ops.Add) else (zeros, zeros + values[0])
            return _each(a, ops.Convert(0, offset, gain))
        other = build.apply(ops.Constant(np.ascontiguousarray(values)))
    fits = other.tensor.rows in (1, a.node.tensor.rows) and other.tensor.channels in (1, a.node.tensor.channels)
    require(fits, "one of the two tensors must have the size of the result")
    return replace(a, node=build.apply(op, a.node, other))


def multihead_attention(module: nn.MultiheadAttention, *inputs: Traced, **options: Any) -> Traced:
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
    sources = [x.oriented(False) for x in inputs]
    heads = [
        build.apply(ops.Attention(), *map(build.dense, sources, weights[:, head], biases[:, head]))
        for head in range(module.num_heads)
    ]
    return linear(Traced(build.apply(ops.Concat(), *heads)), module.out_proj.weight, module.out_proj.bias)


def attention_pool(module: blocks.AttentionPool, x: Traced) -> Traced:
    score = numbers(module.score.weight)[0]  # the score's bias cancels in the softmax
    return _along(x, -1, ops.AttentionPool(score, np.ones_like(score)))


def pearson(module: blocks.Correlations, x: Traced) -> Traced:
    return _along(x, -1, ops.Pearson())


def fixed(module: blocks.Fixed, x: Traced) -> Traced:
    require(not x.node.inputs and not x.flipped, "it must be given the raw window")

    def graft(node: Node, inputs: tuple[Node, ...]) -> Node:
        return x.node if node is module.graph.input else replace(node, inputs=inputs)

    return Traced(module.graph.rewrite(graft).output)


MODULES: dict[type[nn.Module], Callable[..., Traced]] = {
    nn.MultiheadAttention: multihead_attention,
    blocks.AttentionPool: attention_pool,
    blocks.Correlations: pearson,
    blocks.Fixed: fixed,
}

_RULES: tuple[Callable[..., Traced], ...] = (
    *(conv1d, linear, matmul, batch_norm, layer_norm, hardtanh, silu, softmax, normalize, dropout),
    *(max_pool1d, avg_pool1d, adaptive_avg_pool1d, mean, amax, transpose, permute, getitem, cat, stack, add),
)
_RESHAPES = ("flatten", "unflatten", "view", "reshape", "squeeze", "unsqueeze", "contiguous", "clone", "float")

# By the function's name, without the underscores of its in-place and operator forms.
FUNCTIONS: dict[str, Callable[..., Traced]] = {
    **{rule.__name__: rule for rule in _RULES},
    **dict.fromkeys(_RESHAPES, same_order),
    "relu": partial(activation, "relu"),
    "gelu": partial(activation, "gelu"),
    "sigmoid": partial(activation, "sigmoid"),
    "tanh": partial(activation, "tanh"),
    "relu6": lambda x, inplace=False: hardtanh(x, 0.0, 6.0),
    "sum": partial(mean, total=True),
    "dropout1d": dropout,
    "concat": cat,
    "mul": multiply,
    "sub": subtract,
    "rsub": lambda a, b: subtract(b, a),
    "neg": lambda x: multiply(x, -1.0),
    "div": divide,
}

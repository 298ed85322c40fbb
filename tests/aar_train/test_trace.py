import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from aar.errors import ModelError
from aar.graph import ops
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar_train import blocks
from aar_train.tracing.trace import trace
from tests.support.graphs import random_windows
from tests.support.torch_models import CHANNELS, MODULES, STEPS


class Network(nn.Module):
    def __init__(self, forward, **layers):
        super().__init__()
        self.normalise = blocks.Normalise(torch.linspace(-300, 300, 6), torch.linspace(800, 1500, 6))
        self.run = forward
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.run(self, self.normalise(x))


def stack(*layers):
    return Network(lambda m, x: m.layers(x.transpose(1, 2)), layers=nn.Sequential(*layers))


def mixture(m, x):
    pooled = x.mean(dim=1)
    gate = (m.gate(pooled) / 0.5).softmax(-1)
    mixed = sum(gate[:, i, None] * torch.tanh(expert(pooled)) for i, expert in enumerate(m.experts))
    return 0.3 * functional.normalize(mixed, dim=1) @ m.frame - (1 - mixed[:, :3])


def tokens(m, x):
    z = torch.stack([m.pool(m.embed(x[..., i : i + 1]).relu()) for i in range(6)], dim=1)
    return m.norm(z + m.attention(z, z, z, need_weights=False)[0]).flatten(1)


def in_place(m, x):
    y = m.dense(x)
    y += x
    return torch.cat([y.relu_().amax(1), x[:, -1], x.sum(1)], dim=-1)


def changed_through_a_view(m, x):
    x.transpose(1, 2).relu_()
    return x.mean(1)


def attend(read, **options):
    attention = nn.MultiheadAttention(6, 2, batch_first=True, **options)
    return Network(lambda m, x: m.attention(x, x, x)[read], attention=attention)


def norm_without_bias():
    norm = nn.BatchNorm1d(6)
    norm.bias = None
    nn.init.normal_(norm.weight)
    return stack(norm, nn.Flatten())


NETWORKS = {
    "flattened": lambda: stack(
        nn.Conv1d(6, 5, 4, padding="same"),
        nn.BatchNorm1d(5),
        nn.MaxPool1d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(15, 3),
    ),
    "separable": lambda: stack(
        nn.Conv1d(6, 12, 3, stride=2, padding=2, dilation=2, groups=6, bias=False),
        nn.ReLU6(),
        nn.BatchNorm1d(12),
        nn.AvgPool1d(2, 1),
        nn.SiLU(),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Dropout(),
        nn.BatchNorm1d(12),
    ),
    "transformer": lambda: Network(
        lambda m, x: m.encoder(x + m.position[: x.shape[1]]).mean(1),
        position=nn.Parameter(torch.randn(9, 6)),
        encoder=nn.TransformerEncoderLayer(6, 2, 12, activation="gelu", batch_first=True),
    ),
    "mixture": lambda: Network(
        mixture,
        gate=nn.Linear(6, 2),
        experts=nn.ModuleList(nn.Linear(6, 4) for _ in range(2)),
        frame=nn.Parameter(torch.randn(4, 3)),
    ),
    "tokens": lambda: Network(
        tokens,
        embed=nn.Linear(1, 4),
        pool=blocks.AttentionPool(4),
        attention=nn.MultiheadAttention(4, 4, batch_first=True),
        norm=nn.LayerNorm(4),
    ),
    "in place": lambda: Network(in_place, dense=nn.Linear(6, 6)),
    "over time": lambda: Network(lambda m, x: m.norm(x.permute(0, 2, 1)).reshape(len(x), -1), norm=nn.LayerNorm(6)),
    "norm without bias": norm_without_bias,
    "pearson": blocks.Correlations,
}
# As many steps as channels, so that a missed transpose cannot hide behind a shape error.
SHAPE = WindowShape(10.0, 6, ACCELEROMETER + GYROSCOPE)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", NETWORKS)
def test_the_graph_computes_what_torch_does(name):
    torch.manual_seed(0)
    module, windows = NETWORKS[name](), random_windows(20, steps=6)
    module(torch.from_numpy(windows).float())  # moves the running statistics
    graph = trace(module, SHAPE)
    assert module.training
    expected = module.eval()(torch.from_numpy(windows).float()).detach().numpy()
    np.testing.assert_allclose(graph.run(windows), expected, atol=2e-3)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_batch_norm_relu_and_flattening_cost_no_operator():
    kinds = [type(node.op) for node in trace(NETWORKS["flattened"](), SHAPE).nodes[1:]]
    assert kinds == [ops.Convert, ops.Conv, ops.MaxPool, ops.Reshape, ops.Conv]


@pytest.mark.parametrize("make", MODULES)
def test_recurrent_layers_a_second_axis_and_rearrangements_compute_what_torch_does(make):
    torch.manual_seed(0)
    module = nn.Sequential(blocks.Normalise(torch.zeros(3), torch.full((3,), 700)), make())
    windows = random_windows(20, STEPS, CHANNELS)
    expected = module.eval()(torch.from_numpy(windows).float()).detach().numpy()
    graph = trace(module, WindowShape(10.0, STEPS, ACCELEROMETER))
    np.testing.assert_allclose(graph.run(windows), expected, atol=1e-4)


def test_every_obstacle_is_listed_in_the_order_of_the_layers():
    module = stack(nn.Mish(), nn.MaxPool1d(2, dilation=2), nn.Mish(), nn.Flatten(), nn.Softplus())
    with pytest.raises(ModelError, match=r"2 reasons:\n1. mish in layer layers.0.*layers.2.*layers.4.*\n2. .*dilated"):
        trace(module, SHAPE)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (stack(nn.Conv1d(6, 4, 3), nn.Mish()), r"mish in layer layers.1 \(Mish\).*not supported"),
        (Network(lambda m, x: m.gru(x)[0][:, -1], gru=nn.GRU(6, 4)), "layer gru.*batch_first"),
        (Network(lambda m, x: m.lstm(x)[1][1][0], lstm=nn.LSTM(6, 4, batch_first=True)), "LSTM's cell"),
        (Network(lambda m, x: x.softmax(0).flatten(1)), "softmax in .*batch dimension"),
        (Network(lambda m, x: x.flip(0).flatten(1)), "flip in .*batch dimension"),
        (Network(lambda m, x: functional.pad(x, (1, 0), value=2.0).flatten(1)), "pad with zeros"),
        (stack(nn.Conv1d(6, 4, 9)), "layers.0.*cannot take this window"),
        (Network(lambda m, x: x.mean(0)), "batch dimension"),
        (Network(lambda m, x: x if x[:, 0, :1].max() > 0 else -x), "max in Network.forward"),
        (Network(lambda m, x: x.real), "real in Network.forward"),
        (Network(lambda m, x: x[:, 6:]), "must not be empty"),
        (Network(changed_through_a_view), "mean in .* relu in Network.forward changed through a view"),
        (attend(0, add_zero_attn=True), "layer attention.*add_zero_attn"),
        (attend(1), "attention weights"),
    ],
)
def test_what_cannot_be_exported_is_named_with_its_place(module, message):
    with pytest.raises(ModelError, match=message):
        trace(module, SHAPE)

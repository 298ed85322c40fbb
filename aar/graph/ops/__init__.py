"""Every operator. Float32 arithmetic is in a fixed order, with no fused multiply-add."""

from aar.graph.ops.attention import Attention, AttentionPool
from aar.graph.ops.bands import BandStatistics
from aar.graph.ops.conv import Conv
from aar.graph.ops.features import Features, Signals
from aar.graph.ops.fused_lstm import FusedLstm
from aar.graph.ops.gather import Gather
from aar.graph.ops.gravity import GravitySplit
from aar.graph.ops.imported import IntegerAdd, IntegerMean, IntegerMultiply, IntegerSoftmax, Lookup, Quantise
from aar.graph.ops.layout import Concat, Constant, Convert, Reshape, Transpose
from aar.graph.ops.planar import AveragePool2d, Conv2d, MaxPool2d
from aar.graph.ops.pooling import AveragePool, MaxPool, Mean, Pearson
from aar.graph.ops.rectifiers import Elu, LeakyRelu
from aar.graph.ops.recurrent import Gru, Lstm
from aar.graph.ops.rowwise import Activation, Add, LayerNorm, Multiply, Softmax, UnitNorm

__all__ = [
    "Activation",
    "Add",
    "Attention",
    "AttentionPool",
    "AveragePool",
    "AveragePool2d",
    "BandStatistics",
    "Concat",
    "Constant",
    "Conv",
    "Conv2d",
    "Convert",
    "Elu",
    "Features",
    "FusedLstm",
    "Gather",
    "GravitySplit",
    "Gru",
    "IntegerAdd",
    "IntegerMean",
    "IntegerMultiply",
    "IntegerSoftmax",
    "LayerNorm",
    "LeakyRelu",
    "Lookup",
    "Lstm",
    "MaxPool",
    "MaxPool2d",
    "Mean",
    "Multiply",
    "Pearson",
    "Quantise",
    "Reshape",
    "Signals",
    "Softmax",
    "Transpose",
    "UnitNorm",
]

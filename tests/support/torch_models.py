"""Networks as people write them in torch. Each takes [batch, 24, 3] and gives 4 scores."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

STEPS, CHANNELS, CLASSES = 24, 3, 4


class DeepConvLstm(nn.Module):
    """Ordóñez and Roggen's: four convolutions along each axis, then two LSTM layers."""

    def __init__(self, channels=CHANNELS, classes=CLASSES, filters=8, width=12):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(filters if i else 1, filters, (5, 1)) for i in range(4))
        self.lstm, self.out = nn.LSTM(filters * channels, width, num_layers=2), nn.Linear(width, classes)

    def forward(self, x):
        x = x.unsqueeze(1)
        for conv in self.convs:
            x = conv(x).relu()
        x = x.permute(2, 0, 1, 3)
        return self.out(self.lstm(x.reshape(*x.shape[:2], -1))[0][-1])


class Tcn(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry, self.out = nn.Conv1d(CHANNELS, 8, 1), nn.Linear(8, CLASSES)
        self.chomped = weight_norm(nn.Conv1d(8, 8, 3, padding=4, dilation=2))
        self.causal, self.slope = nn.Conv1d(8, 8, 2, dilation=4, groups=2), nn.PReLU(8)

    def forward(self, x):
        x = self.entry(x.transpose(1, 2))
        x = (x + functional.leaky_relu(self.chomped(x)[:, :, :-4].contiguous(), 0.2)).relu()
        return self.out((x + self.slope(self.causal(functional.pad(x, (4, 0)))))[:, :, -1])


class BothWays(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.out = nn.GRU(CHANNELS, 5, 2, batch_first=True, bidirectional=True), nn.Linear(20, CLASSES)

    def forward(self, x):
        steps, last = self.gru(x, x.new_zeros(4, x.size(0), 5))
        return self.out(torch.cat([steps.max(dim=1)[0], last[-2], last[-1]], dim=1))


class AsImage(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 8, (2, 5), padding=(1, 2)), nn.BatchNorm2d(8), nn.ELU(0.7)),
            *(nn.MaxPool2d((2, 3), ceil_mode=True), nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Hardswish()),
            *(nn.AvgPool2d(3, 2, 1), nn.Conv2d(8, 6, 1), nn.ReLU6(), nn.AvgPool2d((1, 2), 1, (0, 1), False, False)),
            *(nn.Flatten(), nn.Linear(30, CLASSES)),
        )

    def forward(self, x):
        return self.layers(x.transpose(1, 2)[:, None])


class EachAxisAlone(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.pool, self.out = nn.Conv1d(1, 4, 5, 2), nn.MaxPool1d(3, 2, 1), nn.Linear(12, CLASSES)

    def forward(self, x):
        axes = self.pool(self.conv(x.permute(0, 2, 1).reshape(-1, 1, STEPS)).relu())
        return self.out(axes.mean(-1).view(x.size(0), -1))


MODULES = DeepConvLstm, Tcn, BothWays, AsImage, EachAxisAlone

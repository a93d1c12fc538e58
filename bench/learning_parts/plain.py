"""The networks that no library has, on PyTorch's own layers."""

import torch
from torch import Tensor, nn

from .peer import Layout, Peer, layers


def cnn(layout: Layout) -> Peer:
    def stage(channels: int, filters: int, size: int, stride: int) -> nn.Module:
        return nn.Sequential(nn.Conv1d(channels, filters, size, stride, size // 2), nn.BatchNorm1d(filters), nn.ReLU())

    pool = nn.MaxPool1d(3, 2, 1)
    body = nn.Sequential(stage(1, 31, 5, 2), stage(31, 31, 5, 2), pool, stage(31, 62, 3, 1), pool)
    flat = body(torch.zeros(2, 1, layout.wide))[0].numel()
    hidden = [part for inputs in (flat, 62, 62) for part in (nn.Linear(inputs, 62), nn.ReLU())]
    head = nn.Sequential(*hidden, nn.Linear(62, 2))

    def outputs(rows: Tensor) -> Tensor:
        return head(body(rows[:, None]).transpose(1, 2).flatten(1))

    return Peer("PyTorch", layout, nn.ModuleList([body, head]), lambda: layers(body, head), layout.one_hot, outputs)


def cnn_bilstm(layout: Layout) -> Peer:
    convolution = nn.Sequential(nn.Conv1d(1, 32, 3, padding=1), nn.MaxPool1d(4), nn.ReLU())
    lstm, head = nn.LSTM(32, 32, bidirectional=True), nn.Linear(64, 2)
    parts = nn.ModuleList([convolution, lstm, head])

    def outputs(rows: Tensor) -> Tensor:
        _, (states, _) = lstm(convolution(rows[:, None]).permute(2, 0, 1))
        return head(torch.cat(list(states), 1))

    return Peer("PyTorch", layout, parts, lambda: layers(parts), layout.one_hot, outputs)


def evolving(layout: Layout) -> Peer:
    """Self-attention across groups of twelve features, before the CNN and BiLSTM."""
    embed, project, classify = nn.Linear(12, 64), nn.Linear(64, 12), cnn_bilstm(layout)
    positions = nn.Embedding(layout.wide // 12, 64)
    block = nn.TransformerEncoderLayer(64, 4, 256, 0.1, batch_first=True)
    # We have no dropout inside the feed-forward layer.
    block.dropout.p = 0.0
    parts = nn.ModuleList([embed, positions, block, project, classify.module])

    def outputs(rows: Tensor) -> Tensor:
        groups = rows.view(len(rows), -1, 12)
        return classify.outputs((project(block(embed(groups) + positions.weight)) + groups).flatten(1))

    return Peer("PyTorch", layout, parts, lambda: layers(parts), layout.one_hot, outputs)

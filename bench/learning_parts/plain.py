"""The networks that no library has, on PyTorch's own layers."""

import itertools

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


def attentive(layout: Layout, group: int, across_rows: bool) -> Peer:
    """Self-attention among tokens of `group` features, before the CNN and BiLSTM."""
    embed, project, classify = nn.Linear(group, 64), nn.Linear(64, group), cnn_bilstm(layout)
    positions = nn.Embedding(layout.wide // group, 64)
    block = nn.TransformerEncoderLayer(64, 4, 256, 0.1, batch_first=True)
    # We have no dropout inside the feed-forward layer.
    block.dropout.p = 0.0
    parts = nn.ModuleList([embed, positions, block, project, classify.module])

    def outputs(rows: Tensor) -> Tensor:
        groups = rows.view(1 if across_rows else len(rows), -1, group)
        return classify.outputs((project(block(embed(groups) + positions.weight)) + groups).view(rows.shape))

    return Peer("PyTorch", layout, parts, lambda: layers(parts), layout.one_hot, outputs)


def evolving(layout: Layout) -> Peer:
    return attentive(layout, 12, across_rows=False)


def evolving_paper(layout: Layout) -> Peer:
    return attentive(layout, layout.wide, across_rows=True)


def baseline(layout: Layout) -> Peer:
    """The autoencoder of both evolving detectors, with L1 and L2 penalties."""
    linears = [nn.Linear(*pair) for pair in itertools.pairwise([layout.wide, 48, 16, 48, layout.wide])]
    network = nn.Sequential(*[part for linear in linears for part in (linear, nn.Sigmoid())][:-1])
    share = torch.tensor([1e-6])

    def loss(rows: Tensor, _: Tensor) -> Tensor:
        penalty = torch.stack([(linear.weight.abs() + linear.weight.square()).sum() for linear in linears]).sum()
        return nn.functional.mse_loss(network(rows), rows) + 3 * share[0] * penalty

    return Peer("PyTorch", layout, network, lambda: [*layers(network), share], layout.one_hot, network, loss, 1)

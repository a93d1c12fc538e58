"""DeepOD's networks and losses."""

import importlib
import importlib.util
import subprocess
import sys
from types import ModuleType

import torch
from torch import Tensor

from .peer import Layout, Peer, layers


def deepod(module: str) -> ModuleType:
    # It pins a PyTorch of 2022, so it cannot share a requirements file with pytorch_tabular.
    if not importlib.util.find_spec("deepod"):
        subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "deepod==0.4.1"], check=True)
    return importlib.import_module(f"deepod.{module}")


def devnet(layout: Layout) -> Peer:
    network = deepod("core.networks.base_networks").MLPnet(layout.wide, n_hidden="20", n_output=1)
    criterion = deepod("models.tabular.devnet").DevLoss(margin=5.0, l=5000)

    def loss(rows: Tensor, classes: Tensor) -> Tensor:
        return criterion(classes, network(rows)[:, 0])

    return Peer("DeepOD", layout, network, lambda: layers(network), layout.one_hot, network, loss)


def deep_sad(layout: Layout) -> Peer:
    network = deepod("core.networks.base_networks").MLPnet(layout.wide, n_hidden="100,50", n_output=128)
    centre = torch.randn(128)
    criterion = deepod("models.tabular.dsad").DSADLoss(centre)

    def loss(rows: Tensor, classes: Tensor) -> Tensor:
        return criterion(network(rows), -classes)

    def weights() -> list[Tensor]:
        return [*layers(network), centre]

    return Peer("DeepOD", layout, network, weights, layout.one_hot, lambda rows: network(rows) - centre, loss)


def prenet(layout: Layout) -> Peer:
    """A row's score is its mean prediction beside 30 + 30 partners."""
    network = deepod("models.tabular.prenet").DualInputNet(layout.wide, rep_dim=128, activation="LeakyReLU")
    partners = layout.one_hot(layout.draw(60))

    def outputs(rows: Tensor) -> Tensor:
        return network(rows.repeat_interleave(60, 0), partners.repeat(len(rows), 1)).view(-1, 60).mean(1)

    def loss(rows: Tensor, classes: Tensor) -> Tensor:
        return (network(*rows.chunk(2))[:, 0] - 4.0 * classes.view(2, -1).sum(0)).abs().mean()

    def weights() -> list[Tensor]:
        return [*layers(network), network.enc_net(partners).mean(0)]

    return Peer("DeepOD", layout, network, weights, layout.one_hot, outputs, loss)

"""Each network beside its peer: the outputs for the same weights, a training step, and scoring."""

from collections.abc import Callable

import torch

from . import deepod_models, plain, tabular
from .peer import Layout, Peer
from .probe import Probe, peer_seconds

TOLERANCE = 1e-4
# The SS7 paper's 31 features, of which three are flags, and a table of flows.
SS7, FLOWS = Layout(28, [3, 3, 3]), Layout(84, [])
PEERS: dict[str, tuple[Callable[[Layout], Peer], Layout, int]] = {
    "autoint": (tabular.autoint, SS7, 100),
    "category-embedding": (tabular.category_embedding, SS7, 100),
    "sl-cnn": (plain.cnn, SS7, 100),
    "ft-transformer": (tabular.ft_transformer, SS7, 100),
    "gate": (tabular.gate, SS7, 100),
    "node": (tabular.node, SS7, 100),
    "tabnet": (tabular.tabnet, SS7, 100),
    "tab-transformer": (tabular.tab_transformer, SS7, 100),
    "dae": (tabular.dae, SS7, 100),
    "deep-sad": (deepod_models.deep_sad, SS7, 100),
    "devnet": (deepod_models.devnet, SS7, 100),
    "prenet": (deepod_models.prenet, SS7, 200),
    "ssl-cnn": (plain.cnn, SS7, 100),
    "evolving": (plain.evolving, FLOWS, 128),
    "evolving-paper": (plain.evolving_paper, FLOWS, 128),
    "evolving/baseline": (plain.baseline, FLOWS, 128),
    "cnn-bilstm": (plain.cnn_bilstm, FLOWS, 128),
}


def compare(probe: Probe, kinds: list[str]) -> bool:
    if kinds:
        print(f"{'':19}{'peer':16}{'differs by':>10}{'step (ms)':>26}{'one row (µs)':>26}{'a batch (ms)':>26}")
    differences = [compare_one(probe, kind) for kind in kinds]
    return all(difference < TOLERANCE for difference in differences)


def compare_one(probe: Probe, kind: str) -> float:
    torch.manual_seed(0)
    make, layout, batch = PEERS[kind]
    peer, rows, classes = make(layout), layout.draw(batch), torch.arange(batch) % 2
    prepared, one = peer.prepare(rows), peer.prepare(rows[:1])
    adam = torch.optim.Adam(peer.module.parameters(), 0.001)

    def step() -> None:
        adam.zero_grad()
        peer.training_loss(prepared, classes).backward()
        adam.step()

    # Training first moves every weight and running mean off its plain starting value.
    peer.module.train()
    for _ in range(3):
        step()
    peer.module.eval()
    with torch.inference_mode():
        outputs = probe.build(kind.partition("/")[0], peer, rows, classes)
        difference = (outputs - peer.outputs(prepared).flatten()).abs().max().item()
        row = ratio(probe.seconds("score-one"), peer_seconds(lambda: peer.outputs(one)), 1e6)
        request = "score-together" if kind == "evolving-paper" else "score-all"
        whole = ratio(probe.seconds(request), peer_seconds(lambda: peer.outputs(prepared)), 1e3)
    peer.module.train()
    training = ratio(probe.seconds("train"), peer_seconds(step), 1e3)
    print(f"{kind:19}{peer.source:16}{difference:10.0e}{training}{row}{whole}", flush=True)
    return float(difference)


def ratio(ours: float, theirs: float, unit: float) -> str:
    return f"{ours * unit:.3g} / {theirs * unit:.4g} = {theirs / ours:.1f}x".rjust(26)

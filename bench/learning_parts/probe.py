"""Our side: crates/learn/examples/probe.rs, and the clocks."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from .peer import Peer


class Probe:
    def __init__(self, binary: Path) -> None:
        path = binary.parent / "examples/probe"
        if (binary.parent / "deps").is_dir():
            # With one package selected, its dependencies would get other features and be built again.
            subprocess.run(["cargo", "build", "--release", "--workspace", "--example", "probe"], check=True)
        self.process = subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def ask(self, name: str, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({name: request}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def build(self, kind: str, peer: Peer, rows: Tensor, classes: Tensor) -> Tensor:
        """Gives our network the peer's weights, and returns its outputs."""
        request = {
            "kind": kind,
            "layout": {"numbers": peer.layout.numbers, "categories": peer.layout.categories},
            "weights": [weight.flatten().tolist() for weight in peer.weights()],
            "rows": matrix(rows),
            "class_count": peer.class_count,
            "classes": classes.tolist(),
        }
        return torch.tensor(self.ask("build", request))

    def clock(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def seconds(self, name: str) -> float:
        return best_seconds(lambda times: self.ask(name, times), self.clock)


def matrix(rows: Tensor) -> tuple[int, list[float]]:
    return rows.shape[1], rows.flatten().tolist()


def best_seconds(repeat: Callable[[int], object], clock: Callable[[], float]) -> float:
    """The time of one repetition, from the best of three runs of at least 0.1 s."""
    times, results = 1, list[float]()
    repeat(1)
    while len(results) < 3:
        start = clock()
        repeat(times)
        took = clock() - start
        if took < 0.1:
            times *= 3
        else:
            results.append(took / times)
    return min(results)


def peer_seconds(work: Callable[[], object]) -> float:
    def repeat(times: int) -> None:
        for _ in range(times):
            work()

    return best_seconds(repeat, time.process_time)

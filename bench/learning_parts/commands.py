"""Whole commands, on made-up tables of flows."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

FEATURES = 78


def flows(rows: int, attacks: int, seed: int) -> pd.DataFrame:
    """Like CICFlowMeter's output: a third of the cells 0, and the rest counts and long fractions."""
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(0).normal(size=(6, FEATURES))
    causes = random.normal(size=(rows, 6))
    causes[:attacks] = 0.1 * causes[:attacks] + 4
    values = np.exp(4 + 0.5 * causes @ mixing)
    columns = {f"f{at}": [0 * v.astype(int), v.astype(int), v][at % 3] for at, v in enumerate(values.T)}
    return pd.DataFrame(columns | {"label": (np.arange(rows) < attacks).astype(int)})


def run(*command: object) -> float:
    """The command's CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryFile() as output:
        subprocess.run([str(part) for part in command], stdout=output, stderr=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def score(binary: Path) -> None:
    """The peer's start-up, over two seconds, is not counted; ours is."""
    with tempfile.TemporaryDirectory() as scratch:
        training, table, model = (Path(scratch, name) for name in ("training.csv", "table.csv", "model"))
        flows(2000, 100, 1).to_csv(training, index=False)
        header, rows = flows(10_000, 100, 2).to_csv(index=False).split("\n", 1)
        table.write_text(f"{header}\n{rows * 100}")

        network = nn.Sequential(
            *(part for pair in [(FEATURES, 32), (32, 64), (64, 16)] for part in (nn.Linear(*pair), nn.ReLU())),
            nn.Linear(16, 2),
        )
        start = time.process_time()
        values = torch.from_numpy(pd.read_csv(table).drop(columns="label").to_numpy(np.float32))
        with torch.inference_mode():
            scores = torch.cat([network((part - 50) / 100).softmax(1)[:, 1] for part in values.split(4096)]).numpy()
        pd.DataFrame({"score": scores, "class": (scores > 0.5).astype(int)}).to_csv(Path(scratch, "out"), index=False)
        theirs = time.process_time() - start
        for detector in ("category-embedding", "auto"):
            run(binary, "train", training, "--detector", detector, "-o", model)
            ours = run(binary, "score", model, table)
            print(
                f"score, a million rows, {detector}: {ours:.2f} s; "
                f"pandas and category-embedding in PyTorch {theirs:.2f} s: {theirs / ours:.1f}x"
            )


def evolve(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        normal, stream, model = (Path(scratch, name) for name in ("normal.csv", "stream.csv", "model"))
        flows(4000, 0, 1).to_csv(normal, index=False)
        flows(1100, 100, 2).to_csv(stream, index=False)
        run(binary, "train", normal, "--detector", "evolving", "-o", model)
        took = run(binary, "evolve", model, stream, "-o", model)
        assert "new-1" in subprocess.check_output([binary, "model", model], text=True)
        print(f"evolve, 100 flows of a new attack among 1,000 normal ones: {took:.2f} s")

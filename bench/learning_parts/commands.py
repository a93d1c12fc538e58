"""Whole commands, on made-up tables of flows."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from .measure import run

FEATURES = 78
SIZES = [1000, 10_000, 100_000]
# Stands for the table in a command.
TABLE = object()


def flows(rows: int, attacks: int, seed: int) -> pd.DataFrame:
    """Like CICFlowMeter's output: a third of the cells 0, and the rest counts and long fractions."""
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(0).normal(size=(6, FEATURES))
    causes = random.normal(size=(rows, 6))
    causes[:attacks] = 0.1 * causes[:attacks] + 4
    values = np.exp(4 + 0.5 * causes @ mixing)
    columns = {f"f{at}": [0 * v.astype(int), v.astype(int), v][at % 3] for at, v in enumerate(values.T)}
    return pd.DataFrame(columns | {"label": (np.arange(rows) < attacks).astype(int)})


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
            ours = run(binary, "score", model, table).seconds
            print(
                f"score, a million rows, {detector}: {ours:.2f} s; "
                f"pandas and category-embedding in PyTorch {theirs:.2f} s: {theirs / ours:.1f}x"
            )


def growth(binary: Path) -> None:
    """Each command on a small table and on larger ones."""
    print(f"{'CPU seconds, and MB':34}" + "".join(f"{rows:>15,} rows" for rows in SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        tables = [Path(scratch, f"{rows}.csv") for rows in SIZES]
        for rows, table in zip(SIZES, tables, strict=True):
            flows(rows, rows // 20, 3).to_csv(table, index=False, float_format="%.6g")
        normal, model, baseline, out = (Path(scratch, name) for name in ("normal.csv", "model", "baseline", "out"))
        flows(4000, 0, 1).to_csv(normal, index=False)
        run(binary, "train", normal, "--detector", "evolving", "-o", baseline)
        run(binary, "train", tables[0], "-o", model)
        commands: dict[str, list[object]] = {
            "train": ["train", TABLE, "-o", out],
            "train --detector boosted-trees": ["train", TABLE, "--detector", "boosted-trees", "-o", out],
            "train --detector devnet": ["train", TABLE, "--detector", "devnet", "-o", out],
            "train --detector evolving": ["train", TABLE, "--detector", "evolving", "-o", out],
            "score": ["score", model, TABLE],
            "explain": ["explain", model, TABLE],
            "compare, 2 detectors, 2 splits": ["compare", TABLE, "--detectors", "auto,devnet", "--splits", 2],
            "evolve": ["evolve", baseline, TABLE, "-o", out],
        }
        for name, command in commands.items():
            costs = [run(binary, *(table if part is TABLE else part for part in command)) for table in tables]
            print(f"{name:34}" + "".join(f"{cost.seconds:14.3f}{cost.megabytes:6.0f}" for cost in costs), flush=True)
        assert "new-1" in subprocess.check_output([binary, "model", out], text=True)
        print(f"{'model':34}" + "".join(f"{run(binary, 'model', path).seconds:14.3f}{'':6}" for path in (model, out)))

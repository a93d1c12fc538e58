"""KernelSHAP beside the shap package, on the same network and background, at no greater error."""

import time

import numpy as np
import shap
import torch

from . import deepod_models
from .peer import Layout
from .probe import Probe, matrix

ROWS = 10


def compare(probe: Probe) -> None:
    for features in (31, 78):
        torch.manual_seed(0)
        np.random.seed(0)
        compare_on(probe, Layout(features, []))


def compare_on(probe: Probe, layout: Layout) -> None:
    peer, rows, background = deepod_models.devnet(layout), layout.draw(ROWS), layout.draw(8)

    def model(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return np.asarray(peer.outputs(torch.from_numpy(batch).float())[:, 0])

    def ours(samples: int) -> np.ndarray:
        request = {"background": {"rows": matrix(background), "weights": [1 / 8] * 8}, "samples": samples}
        return np.array(probe.ask("explain", request))

    def error(values: np.ndarray) -> float:
        return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))

    with torch.inference_mode():
        probe.build("devnet", peer, rows, torch.zeros(ROWS, dtype=torch.long))
    # Near enough to exact: its own error is some twenty times less than those measured against it.
    truth = ours(1 << 21)
    explainer = shap.KernelExplainer(model, background.numpy())
    explainer.shap_values(rows[:1].numpy(), l1_reg=False, silent=True)
    start = time.process_time()
    their_error = error(explainer.shap_values(rows.numpy(), l1_reg=False, silent=True))
    theirs, samples = time.process_time() - start, 256
    our_error = took = float("inf")
    while our_error > their_error:
        samples, start = samples + samples // 8, probe.clock()
        our_error = sum(error(ours(samples)) for _ in range(5)) / 5
        took = (probe.clock() - start) / 5
    print(
        f"KernelSHAP, {layout.numbers} features: {1e3 * took / ROWS:.2f} ms a row at {our_error:.2%} error; "
        f"shap {1e3 * theirs / ROWS:.1f} ms at {their_error:.2%}: {theirs / took:.1f}x"
    )

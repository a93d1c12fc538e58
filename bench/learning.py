"""The detectors beside PyTorch, pytorch_tabular, DeepOD, shap and pandas, in CPU seconds on one thread.

Usage: python bench/learning.py BINARY [shap | score | commands | DETECTOR]...
It fails if the same weights do not give the same outputs.
"""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", RAYON_NUM_THREADS="1")

from learning_parts import commands, explaining, networks
from learning_parts.probe import Probe


def main(binary: Path, chosen: list[str]) -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parts = chosen or [*networks.PEERS, "shap", "score", "commands"]
    # pytorch_tabular leaves files in the working folder.
    with Probe(binary) as probe, tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        agree = networks.compare(probe, [part for part in parts if part in networks.PEERS])
        if "shap" in parts:
            explaining.compare(probe)
    if "score" in parts:
        commands.score(binary)
    if "commands" in parts:
        commands.growth(binary)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]) if len(sys.argv) > 1 else __doc__)

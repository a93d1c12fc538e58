"""`spec graph` beside python-docx, our GPT-2 beside transformers, and CAL beside its baselines on model-labelled pairs.

Usage: python bench/specifications.py BINARY
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

STANDARDS = Path(__file__).resolve().parents[2] / "shared" / "standards"
RRC = STANDARDS / "38331-h60.md"
RELATIONS = ["confidentiality", "integrity", "authentication", "accounting", "include", "generate"]
JUDGED_CLAUSES = "38.331:5.3,24.501:5.4.1,24.501:5.4.2,33.501:6.1.3,33.501:6.2,33.501:6.7"
WIDTH = 768
READ_PARAGRAPHS = """
import sys, docx
document = docx.Document(sys.argv[1])
print(sum(len(paragraph.text) for paragraph in document.paragraphs))
"""
ENCODE = """
import sys, time, torch, transformers
torch.set_num_threads(1)
model = transformers.GPT2Model.from_pretrained("openai-community/gpt2", n_layer=4).eval()
start = time.process_time()
with torch.inference_mode():
    for length in sys.argv[1:]:
        model(torch.randint(50257, (1, int(length))), use_cache=False)
print(time.process_time() - start)
"""


def run(*command: str | Path) -> tuple[float, str]:
    """CPU seconds on one thread, and standard output."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, environment = used(), os.environ | {"RAYON_NUM_THREADS": "1"}
    output = subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout
    return used() - before, output


def reading(binary: str, folder: Path) -> None:
    with zipfile.ZipFile(STANDARDS / "38331-i40.zip") as archive:
        docx = archive.extract(next(name for name in archive.namelist() if name.endswith(".docx")), folder)
    ours = run(binary, "spec", "graph", docx, "--format", "jsonl")[0]
    theirs = run(sys.executable, "-c", READ_PARAGRAPHS, docx)[0]
    print(f"TS 38.331 to a graph: {ours:.2f} s; python-docx, to paragraphs only: {theirs:.2f} s; {theirs / ours:.1f}x")


def encoding(binary: str, folder: Path) -> None:
    """The cost of GPT-2 is that of a run with an empty cache, less that of the same run again."""
    cache = folder / "cache"
    quick = ["--clauses", "5.3.1-5.3.4", "--epochs", "1", "--no-baselines", "--no-refit", "--cache", str(cache)]
    cold, warm = (run(binary, "spec", "train", RRC, "-o", folder / "model", *quick)[0] for _ in range(2))
    lengths = [passage.stat().st_size // WIDTH for passage in cache.iterdir()]
    theirs = float(run(sys.executable, "-c", ENCODE, *map(str, lengths))[1])
    rates = f"{sum(lengths) / (cold - warm):.0f} tokens/s; transformers: {sum(lengths) / theirs:.0f}"
    print(f"GPT-2, 4 layers: {rates}; {theirs / (cold - warm):.2f}x")


def accuracy(binary: str, folder: Path) -> None:
    """Every clause that holds a judged pair is kept out of training."""
    with (STANDARDS / "relations.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["basis"] != "judgement"]
    judge = folder / "judge.jsonl"
    with judge.open("w") as labels:
        for row in rows:
            pair = {key: row[key] for key in ("source", "destination", "clause")}
            pair["document"] = f"TS {row['file'][:2]}.{row['file'][2:5]}"
            for relation in RELATIONS:
                print(json.dumps(pair | {"relation": relation, "holds": relation == row["relation"]}), file=labels)
    specs = sorted({STANDARDS / row["file"] for row in rows})
    options = ["--clauses", JUDGED_CLAUSES, "--judge", str(judge), "--no-refit", "-o", str(folder / "model")]
    print(run(binary, "spec", "train", *specs, *options)[1], end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for measure in (reading, encoding, accuracy):
            measure(sys.argv[1], Path(temporary))

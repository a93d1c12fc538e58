"""Each `spec` command and `simulate` on a small and a large input, beside python-docx, transformers and PyTorch.

Usage: python bench/specifications.py BINARY [PART...]

The parts are commands, simulating, reading, encoding, training and accuracy. The last takes minutes, and runs only
if it is named.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STANDARDS = ROOT.parent / "shared" / "standards"
RRC = STANDARDS / "38331-h60.md"
SPECIFICATIONS = {
    "the miniature": [ROOT / "tests" / "spec" / "miniature.md"],
    "three standards": [RRC, STANDARDS / "24501-j11.md", STANDARDS / "33501-k.md"],
}
SUBSCRIBERS = {"roaming": 800, "roaming-study": 20, "registration": 400, "upf-flood": 40}
RELATIONS = ["confidentiality", "integrity", "authentication", "accounting", "include", "generate"]
JUDGED_CLAUSES = "38.331:5.3,24.501:5.4.1,24.501:5.4.2,33.501:6.1.3,33.501:6.2,33.501:6.7"
WIDTH = 768
KEYS = ["KAUSF", "KSEAF", "KAMF", "KgNB", "KRRCint", "KRRCenc", "KUPenc"]
EPOCHS = 20
READ_PARAGRAPHS = """
import sys, docx
document = docx.Document(sys.argv[1])
print(sum(len(paragraph.text) for paragraph in document.paragraphs))
"""


def run(*command: str | Path, **variables: str) -> tuple[float, str]:
    """CPU seconds on one thread, and standard output."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, environment = used(), os.environ | {"RAYON_NUM_THREADS": "1"} | variables
    output = subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout
    return used() - before, output


def peer(job: str, cache: Path, *sizes: int) -> float:
    """PyTorch's seconds for passages as long as those in the cache, without its start-up."""
    lengths = ",".join(str(passage.stat().st_size // WIDTH) for passage in cache.iterdir())
    script = ROOT / "bench" / "specifications_parts" / "twins.py"
    return float(run(sys.executable, script, job, lengths, *map(str, sizes))[1])


def commands(binary: str, folder: Path) -> None:
    experiments = folder / "experiments.jsonl"
    for name, files in SPECIFICATIONS.items():
        run(binary, "spec", "refine", *files, "--experiments", experiments)
        seconds = {
            "graph": run(binary, "spec", "graph", *files)[0],
            "refine": run(binary, "spec", "refine", *files)[0],
            "lab": run(binary, "spec", "lab", experiments)[0],
            "verify, with no prover": run(binary, "spec", "verify", *files, "-o", folder / "models", PATH="")[0],
        }
        print(f"{name}: " + "; ".join(f"{command} {cost:.3f} s" for command, cost in seconds.items()))


def simulating(binary: str, folder: Path) -> None:
    for scenario, subscribers in SUBSCRIBERS.items():
        command = [binary, "simulate", scenario, "--seed", "101", "-o", str(folder), "--subscribers"]
        small, large = (run(*command, str(count))[0] for count in (subscribers, 10 * subscribers))
        print(f"simulate {scenario}: {small:.2f} s; with ten times the subscribers: {large:.2f} s")


def reading(binary: str, folder: Path) -> None:
    with zipfile.ZipFile(STANDARDS / "38331-i40.zip") as archive:
        large = archive.extract(next(name for name in archive.namelist() if name.endswith(".docx")), folder)
    for name, docx in {"TS 38.323": str(STANDARDS / "38323-i00.docx"), "TS 38.331": large}.items():
        ours = run(binary, "spec", "graph", docx, "--format", "jsonl")[0]
        theirs = run(sys.executable, "-c", READ_PARAGRAPHS, docx)[0]
        print(f"{name} to a graph: {ours:.3f} s; python-docx, to paragraphs only: {theirs:.2f} s; {theirs / ours:.1f}x")


def encoding(binary: str, folder: Path) -> None:
    """The cost of GPT-2 is that of a run with an empty cache, less that of the same run again."""
    cache = folder / "cache"
    quick = ["--clauses", "5.3.1-5.3.4", "--epochs", "1", "--no-baselines", "--no-refit", "--cache", str(cache)]
    # This downloads GPT-2 if need be.
    small: list[str | Path] = [*SPECIFICATIONS["the miniature"], "-o", folder / "model", "--cache"]
    seconds = [run(binary, "spec", "train", *small, folder / name)[0] for name in ("first", "second")][-1]
    print(f"train on the miniature, with an empty cache: {seconds:.2f} s")
    cold, warm = (run(binary, "spec", "train", RRC, "-o", folder / "model", *quick)[0] for _ in range(2))
    tokens, theirs = sum(passage.stat().st_size for passage in cache.iterdir()) // WIDTH, peer("gpt2", cache)
    rates = f"{tokens / (cold - warm):.0f} tokens/s; transformers: {tokens / theirs:.0f}"
    print(f"GPT-2, 4 layers: {rates}; {theirs / (cold - warm):.2f}x")


def training(binary: str, folder: Path) -> None:
    """Each made-up clause is one passage, with so few names that every step takes all their pairs."""
    sentences = [f"The {later} is derived from the {earlier} on request." for earlier, later in pairwise(KEYS)]
    spec, no_labels, cache = folder / "keys.md", folder / "none.jsonl", folder / "cache"
    spec.write_text("".join(f"# 5.{at} Keys {at}\n" + " ".join(sentences * (1 + at % 6)) + "\n" for at in range(24)))
    no_labels.touch()
    command = [binary, "spec", "train", str(spec), "--judge", str(no_labels), "--cache", str(cache), "--epochs"]
    _, short, long = (run(*command, str(epochs), "-o", folder / "model")[0] for epochs in (1, 1, 1 + EPOCHS))
    ours, theirs = long - short, peer("cal", cache, len(KEYS), EPOCHS)
    print(f"CAL, {EPOCHS} epochs: {ours:.2f} s; PyTorch: {theirs:.2f} s; {theirs / ours:.1f}x")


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
    quick_parts = [commands, simulating, reading, encoding, training]
    parts = {part.__name__: part for part in [*quick_parts, accuracy]}
    for measure in [parts[name] for name in sys.argv[2:]] or quick_parts:
        with tempfile.TemporaryDirectory() as temporary:
            measure(str(Path(sys.argv[1]).resolve()), Path(temporary))

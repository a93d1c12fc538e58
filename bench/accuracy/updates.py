"""F1 for false location updates: trained on one simulated seed with 30 labelled attacks, and tested on another.

Usage: python bench/accuracy/updates.py BINARY [--seed N] [--pairs N]
"""

import argparse
import csv
import io
import json
import random
import tempfile
from pathlib import Path

from detection import catches, records, run

LABELLED_ATTACKS = 30
SCENARIO = """base = "roaming"
subscribers = 1500
[attacks]
sms-interception = 30
quiet-sms-interception = 30
denial-of-service = 30
location-tracking = 10
quiet-location-tracking = 10
vector-harvesting = 2
quiet-vector-harvesting = 10
"""


def features(binary: str, folder: Path, seed: int) -> list[dict[str, str]]:
    run(binary, "simulate", folder.with_name("scenario.toml"), "--seed", seed, "-o", folder)
    options = ["--profile", folder / "profile.toml", "--labels", folder / "truth.jsonl", "-o", folder / "rows.csv"]
    run(binary, "features", "roaming", folder / "traffic.pcapng", *options)
    return list(csv.DictReader(io.StringIO((folder / "rows.csv").read_text())))


def measure(binary: str, seed: int, scratch: Path) -> float:
    (scratch / "scenario.toml").write_text(SCENARIO)
    taught, test, model = features(binary, scratch / "taught", seed), scratch / "test", scratch / "model"
    attacks = [row for row in taught if row["label"] == "1"]
    for row in random.Random(seed).sample(attacks, len(attacks) - LABELLED_ATTACKS):
        row["label"] = ""
    with (scratch / "taught.csv").open("w") as out:
        writer = csv.DictWriter(out, list(taught[0]))
        writer.writeheader()
        writer.writerows(taught)
    run(binary, "train", scratch / "taught.csv", "-o", model)

    truth = [row["label"] == "1" for row in features(binary, test, seed + 1)]
    scored = records(run(binary, "score", model, test / "rows.csv", "--format", "jsonl"))
    flagged = [record["class"] == "1" for record in scored]
    hits = sum(is_false and is_flagged for is_false, is_flagged in zip(truth, flagged, strict=True))
    f1 = 2 * hits / (sum(truth) + sum(flagged))

    staged = [attack for attack in map(json.loads, (test / "truth.jsonl").open()) if "update_frames" in attack]

    def caught(*options: object) -> int:
        scan = ["scan", test / "traffic.pcapng", "--profile", test / "profile.toml", "--format", "jsonl", *options]
        alerts = [it for it in records(run(binary, *scan)) if it.get("severity") in ("medium", "high", "critical")]
        return sum(any(catches(alert, attack) for alert in alerts) for attack in staged)

    print(
        f"seed {seed}: F1 {f1:.3f} ({hits} of {sum(truth)} false updates, {sum(flagged) - hits} of {len(truth):,} others"
        f" flagged); of {len(staged)} attacks the checks catch {caught()}, and with the model {caught('--model', model)}"
    )
    return f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--seed", type=int, default=7100)
    parser.add_argument("--pairs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scores = [measure(args.binary, args.seed + 2 * pair, Path(scratch)) for pair in range(args.pairs)]
    print(f"mean F1 {sum(scores) / len(scores):.3f}")


if __name__ == "__main__":
    main()

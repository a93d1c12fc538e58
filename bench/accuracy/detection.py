"""Recall and false alerts on simulated traffic, with a model learned on another seed.

Usage: python bench/accuracy/detection.py BINARY [--seed N] [--scale N] [--scenarios NAME...] [--links NAME...] [--explain]
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

Record = dict[str, Any]
SUBSCRIBERS = {"registration": 400, "roaming": 800, "roaming-study": 20, "upf-flood": 40}
LINKS = ["terrestrial", "drone", "leo", "geo"]


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return done.stdout


def records(text: str) -> list[Record]:
    return [json.loads(line) for line in text.splitlines()]


def scan(binary: str, folder: Path, model: Path) -> tuple[list[Record], int]:
    options = ["--profile", folder / "profile.toml", "--keys", folder / "keys.csv", "--model", model]
    *findings, summary = records(
        run(binary, "scan", folder / "traffic.pcapng", *options, "--reveal", "--format", "jsonl")
    )
    alerts = [finding for finding in findings if finding["severity"] not in ("info", "low")]
    return alerts, sum(summary["messages"].values())


def catches(alert: Record, attack: Record) -> bool:
    if "start" in attack:
        return alert["check"] == "traffic-anomaly" and attack["start"][:19] <= alert["time"][:19] <= attack["end"][:19]
    # A finding cites at most 32 messages, and only counts the repeats after those.
    is_full = len(alert["frames"]) >= 32 and alert["subscriber"] == f"imsi-{attack['subscriber']}"
    is_counted = is_full and alert["frames"][-1] < attack["frames"][0] and alert["check"] != "field-baseline"
    return is_counted or not set(attack["frames"]).isdisjoint(alert["frames"])


def measure(args: argparse.Namespace, scenario: str, link: str, scratch: Path) -> None:
    def simulate(name: str, seed: int, *options: str) -> Path:
        size = ["--subscribers", SUBSCRIBERS[scenario] * args.scale, "--ciphering", args.ciphering]
        run(args.binary, "simulate", scenario, "-o", scratch / name, "--link", link, "--seed", seed, *size, *options)
        return scratch / name

    model, taught = scratch / "model", simulate("taught", args.seed, "--clean")
    run(args.binary, "learn", taught / "traffic.pcapng", "--keys", taught / "keys.csv", "-o", model)
    false_alerts, messages = scan(args.binary, simulate("clean", args.seed + 1, "--clean"), model)
    attacked = simulate("attacked", args.seed + 2)
    alerts, _ = scan(args.binary, attacked, model)
    attacks = records((attacked / "truth.jsonl").read_text())

    staged, caught, outcomes = Counter[str](), Counter[str](), Counter[bool]()
    for attack in attacks:
        kind = attack["kind"] + " (quiet)" * attack["quiet"]
        found = [alert for alert in alerts if catches(alert, attack)]
        staged[kind] += 1
        caught[kind] += bool(found)
        stated = {alert["outcome"] for alert in found} - {"unknown"}
        outcomes[attack["outcome"] in stated] += bool(stated)
        if args.explain and not attack["quiet"] and (not found or stated and attack["outcome"] not in stated):
            print("   missed" if not found else f"   outcome {stated}", json.dumps(attack)[:260])
    strays = [alert for alert in alerts if not any(catches(alert, attack) for attack in attacks)]
    print(f"{scenario}, {link}: {len(false_alerts)} alerts in {messages:,} clean messages;", end=" ")
    print(f"{len(strays)} alerts beside the attacks; outcome right in {outcomes[True]} of {outcomes.total()}")
    print("   " + ", ".join(f"{kind} {caught[kind]}/{count}" for kind, count in sorted(staged.items())))
    if args.explain:
        for label, group in ("false", false_alerts), ("stray", strays):
            print("  ", label, dict(Counter(alert["check"] for alert in group)))
            for alert in group[:: len(group) // 6 + 1]:
                print("     ", alert["frames"][-8:], alert["frame"], alert["title"], alert["fields"][:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--scale", type=int, default=1, help="times the default number of subscribers")
    parser.add_argument("--scenarios", nargs="+", default=list(SUBSCRIBERS))
    parser.add_argument("--links", nargs="+", default=LINKS)
    parser.add_argument("--ciphering", default="nea2")
    parser.add_argument("--explain", action="store_true", help="list what was missed and what was false")
    args = parser.parse_args()
    for scenario in args.scenarios:
        for link in args.links:
            with tempfile.TemporaryDirectory() as scratch:
                measure(args, scenario, link, Path(scratch))


if __name__ == "__main__":
    main()

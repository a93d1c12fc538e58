"""Each command that reads captures, on a tiny capture and on two of which one is ten times as long as the other.

Usage: python bench/commands.py BINARY
"""

import os
import sys
import tempfile
from pathlib import Path

from common import cost, simulate

# Each scenario's subscribers, and the length of its shorter capture in seconds.
SCENARIOS = {"registration": (300, 7200), "roaming": (600, 172_800), "upf-flood": (20, 300)}
COMMANDS = [
    ("registration", "scan {capture} --model {model} --keys {keys}"),
    ("registration", "scan {capture} --model neural.model"),
    ("roaming", "scan {capture} --model {model} --profile {profile}"),
    ("roaming", "scan {capture} --profile {profile} --report out.html --evidence out.pcapng"),
    ("upf-flood", "scan {capture} --model {model}"),
    ("roaming", "watch - --model {model} --profile {profile}"),
    ("registration", "learn {capture} -o out.model"),
    ("registration", "learn {capture} --neural -o out.model"),
    ("upf-flood", "learn {capture} -o out.model"),
    ("roaming", "decode {capture}"),
    ("roaming", "decode {capture} --format jsonl"),
    ("roaming", "features roaming {capture} --profile {profile} -o out.csv"),
    ("upf-flood", "features flows {capture} -o out.csv"),
]


def prepare(binary: str) -> dict[str, int]:
    frames = {}
    for scenario, (subscribers, seconds) in SCENARIOS.items():
        sizes = {"clean": (subscribers, seconds), "tiny": (3, seconds // 10)}
        sizes |= {"short": (subscribers, seconds), "long": (subscribers, seconds * 10)}
        for seed, (size, (count, length)) in enumerate(sizes.items(), 301):
            folder, clean = f"{scenario}-{size}", ["--clean"] if size in ("clean", "tiny") else []
            options = ["--seed", seed, "--subscribers", count, "--duration", f"{length}s", *clean]
            frames[folder] = simulate(binary, scenario, folder, *options)
        cost(binary, "learn", f"{scenario}-clean/traffic.pcapng", "-o", f"{scenario}.model", runs=1)
    cost(binary, "learn", "registration-clean/traffic.pcapng", "--neural", "-o", "neural.model", runs=1)
    return frames


def main(binary: str) -> None:
    frames = prepare(binary)
    for scenario, template in COMMANDS:
        results = []
        for folder in (f"{scenario}-{size}" for size in ("tiny", "short", "long")):
            capture = Path(folder, "traffic.pcapng")
            files = {"model": f"{scenario}.model", "keys": f"{folder}/keys.csv", "profile": f"{folder}/profile.toml"}
            took = cost(binary, *template.format(capture=capture, **files).split(), runs=2, stdin=capture)
            results.append(f"{frames[folder]:,} frames {took.wall * 1000:,.0f} ms {took.megabytes:.0f} MB")
        print(f"{template} ({scenario})\n  {'; '.join(results)}")
    for line in "demo -o demo", "checks", "man", "completions bash":
        print(f"{line}: {cost(binary, *line.split(), runs=1).wall * 1000:,.0f} ms")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    program = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(program)

"""`features flows` beside nfstream, from capture to CSV, in packets per CPU-second.

Usage: python bench/flows.py BINARY
"""

import sys
import tempfile
from pathlib import Path

from common import cost, simulate

PEER = """
import sys
from nfstream import NFStreamer
NFStreamer(source=sys.argv[1], decode_tunnels=True, statistical_analysis=True, n_dissections=0, n_meters=1,
           idle_timeout=120, active_timeout=120).to_csv(sys.argv[2])
"""
WORKLOADS = {
    "ordinary traffic": ["--clean", "--subscribers", "250"],
    "with floods": ["--duration", "12m"],
}


def rows(table: Path) -> int:
    with table.open() as lines:
        return sum(1 for _ in lines) - 1


def main(binary: str) -> None:
    start_up = cost(sys.executable, "-c", "import nfstream").cpu
    for name, options in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            capture, our_table, their_table = (Path(folder, file) for file in ("traffic.pcapng", "a.csv", "b.csv"))
            packets = simulate(binary, "upf-flood", folder, "--seed", 301, *options)
            ours = cost(binary, "features", "flows", capture, "-o", our_table, runs=9).cpu
            theirs = cost(sys.executable, "-c", PEER, capture, their_table).cpu - start_up
            print(
                f"flows, {name}: {packets:,} packets; cellwitness {packets / ours:,.0f}/s ({rows(our_table):,} flows), "
                f"nfstream {packets / theirs:,.0f}/s ({rows(their_table):,} flows): {theirs / ours:.1f}x"
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])

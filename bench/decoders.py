"""Decoding beside the `packet-dissector` crate, on simulated traffic and on any captures given.

Usage: python bench/decoders.py BINARY [CAPTURE]...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import simulate


def main(binary: str, captures: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        simulated = []
        for name, scenario in ("n2", "registration"), ("roaming", "roaming"):
            simulate(binary, scenario, Path(folder, name), "--seed", 301)
            simulated.append(str(Path(folder, name, "traffic.pcapng")))
        manifest = str(Path(__file__).with_name("decoders") / "Cargo.toml")
        command = ["cargo", "run", "--quiet", "--release", "--manifest-path", manifest, "--", *simulated, *captures]
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]) if len(sys.argv) > 1 else __doc__)

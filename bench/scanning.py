"""`scan` and `decode` beside tshark, and `scan` on one thread beside its default; or memory.

Usage: python bench/scanning.py BINARY [--capture FILE --model FILE] [--memory]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import cost, simulate

# We open null-ciphered NAS, so tshark is asked to as well.
TSHARK = ["tshark", "-n", "-o", "nas-5gs.null_decipher:TRUE"]
SUBSCRIBERS = {"registration": 1200, "roaming": 5000, "upf-flood": 120}
# Each protocol's scenario, its port, and the fields that an analyst would ask tshark for.
PROTOCOLS = {
    "ngap": ("registration", 38412, ["ngap.procedureCode", "nas_5gs.mm.message_type"]),
    "map": ("roaming", 2905, ["gsm_old.localValue", "e212.imsi"]),
    "diameter": ("roaming", 3868, ["diameter.cmd.code", "diameter.User-Name"]),
    "gtp-c": ("roaming", 2123, ["gtpv2.message_type", "e212.imsi"]),
    "gtp-u": ("upf-flood", 2152, ["gtp.teid", "ip.dst"]),
}
# `tshark -T json` takes long, so it reads only the start of each capture.
JSON_FRAMES = 20_000


def scanned(binary: str, *arguments: object) -> list[bytes]:
    command = [binary, "scan", *map(str, arguments), "--format", "jsonl"]
    return subprocess.run(command, capture_output=True, check=False).stdout.splitlines()


def summary(binary: str, *arguments: object) -> dict:
    return json.loads(scanned(binary, *arguments)[-1])


def compare(binary: str, name: str, capture: Path, options: list[object], fields: list[str]) -> None:
    read = summary(binary, capture)
    frames, messages = read["frames"], sum(read["messages"].values())
    start_up = cost("tshark", "-r", capture, "-c", 1).cpu

    def peer(count: int, *arguments: str) -> float:
        return (cost(*TSHARK, "-r", capture, "-c", count, *arguments, runs=1).cpu - start_up) * frames / count

    if scanned(binary, capture, *options) != scanned(binary, capture, *options, "--threads", 1):
        raise SystemExit(f"{name}: the findings depend on the number of threads")
    one, default = (cost(binary, "scan", capture, *options, *threads, runs=7) for threads in (["--threads", 1], []))
    theirs = peer(frames, "-T", "fields", *(f"-e{field}" for field in fields))
    decoding = cost(binary, "decode", capture, "--format", "jsonl").cpu
    print(
        f"{name}, {messages:,} messages; tshark -T fields {messages / theirs:,.0f}/s\n"
        f"  scan {messages / default.wall:,.0f}/s: {theirs / default.wall:.1f}x,"
        f" and {one.wall / default.wall:.2f}x one thread\n"
        f"  scan --threads 1 {messages / one.cpu:,.0f}/s: {theirs / one.cpu:.1f}x\n"
        f"  decode {messages / decoding:,.0f}/s: {peer(min(frames, JSON_FRAMES), '-T', 'json') / decoding:.0f}x"
        " tshark -T json"
    )


def speed(binary: str) -> None:
    for scenario, subscribers in SUBSCRIBERS.items():
        simulate(binary, scenario, "clean", "--clean", "--seed", 301, "--subscribers", subscribers)
        cost(binary, "learn", "clean/traffic.pcapng", "-o", f"{scenario}.model", runs=1)
        simulate(binary, scenario, scenario, "--seed", 302, "--subscribers", subscribers)
    for name, (scenario, port, fields) in PROTOCOLS.items():
        capture = Path(f"{name}.pcapng")
        keep_port(Path(scenario, "traffic.pcapng"), capture, port)
        options: list[object] = ["--model", f"{scenario}.model", "--profile", f"{scenario}/profile.toml"]
        compare(binary, name, capture, options, fields)


def keep_port(source: Path, target: Path, port: int) -> None:
    """Copies a simulated capture's packets that have this port. Its packets are Ethernet and plain IPv4."""
    blocks, at, wanted = source.read_bytes(), 0, port.to_bytes(2)
    with target.open("wb") as out:
        while at < len(blocks):
            block = blocks[at : at + int.from_bytes(blocks[at + 4 : at + 8], "little")]
            if block[0] != 6 or wanted in (block[62:64], block[64:66]):
                out.write(block)
            at += len(block)


def memory(binary: str) -> None:
    simulate(binary, "roaming", "many", "--clean", "--subscribers", 1_000_000, "--duration", "3h")
    arguments = ["many/traffic.pcapng", "--profile", "many/profile.toml"]
    tracked, peak = summary(binary, *arguments)["subscribers"], cost(binary, "scan", *arguments, runs=1).megabytes
    print(f"{tracked:,} subscribers tracked in {peak:.0f} MB")

    simulate(binary, "roaming", "many", "--subscribers", 10_000, "--duration", "27d")
    capture, resident = Path("many/traffic.pcapng"), list[int]()
    command = [binary, "watch", "-", *arguments[1:], "--format", "jsonl"]
    with capture.open("rb") as source, open("findings", "wb") as findings:
        watch = subprocess.Popen(command, stdin=source, stdout=findings)
        while watch.poll() is None:
            if os.lseek(source.fileno(), 0, os.SEEK_CUR) * 10 >= capture.stat().st_size * (len(resident) + 0.99):
                resident.append(int(Path(f"/proc/{watch.pid}/statm").read_text().split()[1]) // 256)
            time.sleep(0.01)
    messages = sum(json.loads(Path("findings").read_text().splitlines()[-1])["messages"].values())
    print(f"watch over {messages:,} messages, MB after each tenth: {resident}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--capture", type=Path, help="time this N2 capture instead")
    parser.add_argument("--model", type=Path, help="with this model")
    parser.add_argument(
        "--memory", action="store_true", help="measure memory with a million subscribers, and over 20 million messages"
    )
    args = parser.parse_args()
    binary = str(Path(args.binary).resolve())
    if args.capture:
        options: list[object] = ["--model", args.model] if args.model else []
        return compare(binary, args.capture.name, args.capture, options, PROTOCOLS["ngap"][2])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        (memory if args.memory else speed)(binary)


if __name__ == "__main__":
    main()

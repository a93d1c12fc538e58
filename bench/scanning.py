"""`scan` and `decode` beside tshark, in CPU time; `scan` on two threads and on a small file; and memory.

Usage: python bench/scanning.py BINARY [--capture FILE --model FILE] [--memory]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RUNS = 3
# We open null-ciphered NAS, so tshark is asked to as well.
TSHARK = ["tshark", "-n", "-o", "nas-5gs.null_decipher:TRUE"]
# Each protocol's scenario, its port, and the fields that an analyst would ask tshark for.
PROTOCOLS = {
    "ngap": ("registration", 38412, ["ngap.procedureCode", "nas_5gs.mm.message_type"]),
    "map": ("roaming", 2905, ["gsm_old.localValue", "e212.imsi"]),
    "diameter": ("roaming", 3868, ["diameter.cmd.code", "diameter.User-Name"]),
    "gtp-c": ("roaming", 2123, ["gtpv2.message_type", "e212.imsi"]),
}
# `tshark -T json` takes long, so it reads only the start of each capture.
JSON_FRAMES = 5_000


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cost(*command: object, runs: int = RUNS) -> Cost:
    """The least of several runs."""

    def once() -> Cost:
        started, quiet = time.perf_counter(), subprocess.DEVNULL
        child = subprocess.Popen([str(word) for word in command], stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            raise SystemExit(f"failed: {command}")
        return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024)

    return Cost(*map(min, zip(*(once() for _ in range(runs)))))


def summary(binary: str, *arguments: object) -> dict:
    command = [binary, "scan", *map(str, arguments), "--format", "jsonl"]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout.splitlines()[-1])


def compare(binary: str, name: str, capture: Path, options: list[object], fields: list[str]) -> None:
    read = summary(binary, capture)
    frames, messages = read["frames"], sum(read["messages"].values())
    start_up = cost("tshark", "-r", capture, "-c", 1).cpu

    def peer(count: int, *arguments: str) -> float:
        return (cost(*TSHARK, "-r", capture, "-c", count, *arguments, runs=1).cpu - start_up) * frames / count

    one, two = (cost(binary, "scan", capture, *options, "--threads", threads) for threads in (1, 2))
    theirs = peer(frames, "-T", "fields", *(f"-e{field}" for field in fields))
    decoding = cost(binary, "decode", capture, "--format", "jsonl").cpu
    print(
        f"{name}: {messages:,} messages; scan {messages / one.cpu:,.0f}/s, tshark -T fields {messages / theirs:,.0f}/s:"
        f" {theirs / one.cpu:.1f}x; two threads {one.wall / two.wall:.2f}x one; decode {messages / decoding:,.0f}/s:"
        f" {peer(min(frames, JSON_FRAMES), '-T', 'json') / decoding:.0f}x tshark -T json"
    )


def speed(binary: str) -> None:
    for scenario in "registration", "roaming":
        cost(binary, "simulate", scenario, "--clean", "--seed", 101, "-o", f"{scenario}.clean", runs=1)
        cost(binary, "learn", f"{scenario}.clean/traffic.pcapng", "-o", f"{scenario}.model", runs=1)
        cost(
            binary,
            "simulate",
            scenario,
            "--seed",
            102,
            "--subscribers",
            3000 if scenario == "roaming" else 800,
            "-o",
            f"{scenario}.test",
            runs=1,
        )
    for name, (scenario, port, fields) in PROTOCOLS.items():
        capture = Path(f"{name}.pcapng")
        keep_port(Path(f"{scenario}.test/traffic.pcapng"), capture, port)
        options = ["--model", f"{scenario}.model", "--profile", f"{scenario}.test/profile.toml"]
        compare(binary, name, capture, [*options[2:]], fields)
        compare(binary, f"{name} with a model", capture, [*options], fields)
    cost(binary, "simulate", "registration", "--subscribers", 3, "--duration", "10m", "-o", "small", runs=1)
    small = cost(binary, "scan", "small/traffic.pcapng", "--profile", "small/profile.toml", runs=10)
    print(f"a small capture: {small.wall * 1000:.0f} ms")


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
    cost(binary, "simulate", "roaming", "--clean", "--subscribers", 1_000_000, "--duration", "3h", "-o", "many", runs=1)
    arguments = ["many/traffic.pcapng", "--profile", "many/profile.toml"]
    tracked, peak = summary(binary, *arguments)["subscribers"], cost(binary, "scan", *arguments, runs=1).megabytes
    print(f"{tracked:,} subscribers tracked in {peak:.0f} MB")

    cost(binary, "simulate", "roaming", "--subscribers", 10_000, "--duration", "27d", "-o", "many", runs=1)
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

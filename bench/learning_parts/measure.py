"""What a command costs. It runs this file to start the command, since a child begins with its parent's peak memory."""

import resource
import subprocess
import sys
import tempfile
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*command: object) -> Cost:
    """CPU seconds and peak memory, with the output going to a file."""
    return Cost(*map(float, subprocess.check_output([sys.executable, __file__, *map(str, command)]).split()))


if __name__ == "__main__":
    with tempfile.TemporaryFile() as output:
        done = subprocess.run(sys.argv[1:], stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)

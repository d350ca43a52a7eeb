"""Runs the tools of one row in turns.

Each tool's fastest run counts: on a shared machine, noise only ever adds time.
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from results import Timing
from workbench import Workbench, bash

# A peer this many times slower than the leading peer cannot win, and gets no further turns.
HOPELESS = 2.5

FILE_DIGEST = "cksum < out"
FOLDER_DIGEST = """find out -type f ! -name '_*' -exec zstd -dc {} + | "$SORT" -S 1G | cksum"""


def run_once(bench: Workbench, command: str, source: Path, digest: str | None) -> Timing | None:
    """Runs `command` in a fresh folder, and then `digest`, untimed. None if it fails."""
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=bench.cache) as name:
        scratch = Path(name)
        (scratch / "tmp").mkdir()
        (scratch / "in").symlink_to(source)
        spill = {"TMPDIR": str(scratch / "tmp")}
        started = time.perf_counter()
        done = subprocess.run(
            [bench.time, "-o", "peak", "-f", "%M", *bash(command)],
            cwd=scratch,
            env=bench.environment | spill,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        seconds = time.perf_counter() - started
        if done.returncode or not (scratch / "out").exists():
            said = done.stderr[-400:].decode(errors="replace").strip()
            print(f"failed with status {done.returncode}: {command}\n{said}", file=sys.stderr)
            return None
        peak_mib = int((scratch / "peak").read_text()) / 1024
        answer = bench.shell(digest, scratch, spill).strip() if digest else ""
        return Timing(round(seconds, 5), round(peak_mib, 1), answer)


def race(
    bench: Workbench,
    commands: dict[str, str],
    source: Path,
    is_ordered: bool,
    turns: int,
    slowest_retried: float = math.inf,
) -> dict[str, Timing | None]:
    """Each tool's least time and greatest memory, or None if any of its runs failed.

    A peer that takes more than `slowest_retried` seconds gets only one turn.
    """
    # Or the first tool would pay for bringing it back into the page cache.
    bench.shell('find -L "$IN" -type f -exec cat {} + >/dev/null', bench.cache, {"IN": str(source)})
    digest = FILE_DIGEST if is_ordered else FOLDER_DIGEST
    best = {tool: run_once(bench, command, source, digest) for tool, command in commands.items()}
    for _ in range(turns - 1):
        lead = min((t.seconds for tool, t in best.items() if t and tool != "kway"), default=0)
        slowest = min(HOPELESS * lead, slowest_retried)
        for tool, kept in best.items():
            if kept is None or (tool != "kway" and kept.seconds > slowest):
                continue
            if timing := run_once(bench, commands[tool], source, None):
                kept.seconds = min(kept.seconds, timing.seconds)
                kept.peak_mib = max(kept.peak_mib, timing.peak_mib)
            else:
                best[tool] = None
    return best

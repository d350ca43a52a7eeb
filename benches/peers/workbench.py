"""Gets everything that a race needs: the peers, a release build of kway, and the inputs.

Nothing is installed outside the cache folder.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Peer(NamedTuple):
    title: str
    version_command: str
    pip_package: str | None = None


PEERS = {
    "gnu": Peer("GNU sort", '"$SORT" --version'),
    "mawk": Peer("mawk + zstd", "mawk -W version 2>&1"),
    "duckdb": Peer("DuckDB", '"$VENV/duckdb" --version', "duckdb-cli"),
    "clickhouse": Peer(
        "ClickHouse",
        """"$VENV/python" -c 'import chdb; print(chdb.query("select version()"))'""",
        "chdb",
    ),
    "polars": Peer(
        "Polars", """"$VENV/python" -c 'import polars; print(polars.__version__)'""", "polars"
    ),
}


class BenchError(Exception):
    """Something that the user can put right."""


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kway-bench"


def threads() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.machine()
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{threads()} cores of {processor}, {gib:.0f} GiB, {platform.system()}"


def bash(command: str) -> list[str]:
    return ["bash", "-eo", "pipefail", "-c", command]


def gnu_tool(name: str, package: str) -> str:
    """Homebrew puts a `g` in front of the names."""
    for path in filter(None, map(shutil.which, (name, f"g{name}"))):
        answer = subprocess.run([path, "--version"], capture_output=True, check=False)
        if b"GNU" in answer.stdout + answer.stderr:
            return path
    raise BenchError(f"GNU {name} is missing: install the package '{package}'")


def build(*targets: str) -> Path:
    """Builds one executable for release, and asks Cargo where it went."""
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *targets]
    messages = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    paths = (json.loads(message).get("executable") for message in messages)
    return Path(next(path for path in paths if path))


class Workbench:
    """The tools, and the environment in which the commands of `rows.py` find them."""

    def __init__(self, cache: Path, peers: list[str], kway: Path | None) -> None:
        self.cache = cache.resolve()
        self.cache.mkdir(parents=True, exist_ok=True)
        self.peers = peers
        missing = [tool for tool in ("gzip", "mawk", "zstd") if not shutil.which(tool)]
        if missing:
            raise BenchError(f"install these packages first: {' '.join(missing)}")
        self.time = gnu_tool("time", "time")
        self.environment = os.environ | {
            "LC_ALL": "C",
            "THREADS": str(threads()),
            "SORT": self._install_sort(),
            "VENV": str(self._install_python_peers()),
            "KWAY": str(kway.resolve(strict=True) if kway else build("--bin", "kway")),
        }

    def _install_sort(self) -> str:
        """The latest GNU sort where micromamba can fetch it, since distributions lag by years."""
        prefix = self.cache / "coreutils"
        sort = prefix / "bin/sort"
        if not sort.exists() and "gnu" in self.peers and shutil.which("micromamba"):
            create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
            subprocess.run([*create, "coreutils"], check=True, stdout=sys.stderr)
        return str(sort) if sort.exists() else gnu_tool("sort", "coreutils")

    def _install_python_peers(self) -> Path:
        venv = self.cache / "venv"
        packages = [package for peer in self.peers if (package := PEERS[peer].pip_package)]
        if packages:
            if not (venv / "bin/pip").exists():
                subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            install = [str(venv / "bin/python"), "-m", "pip", "--disable-pip-version-check"]
            subprocess.run([*install, "install", "-q", *packages], check=True, stdout=sys.stderr)
        return venv / "bin"

    def shell(self, command: str, folder: Path, more: Mapping[str, str] | None = None) -> str:
        environment = self.environment | dict(more or {})
        return subprocess.check_output(bash(command), cwd=folder, env=environment, text=True)

    def versions(self) -> dict[str, str]:
        commands = {peer: PEERS[peer].version_command for peer in self.peers}
        found = {}
        for tool, command in ({"kway": '"$KWAY" --version'} | commands).items():
            version = re.search(r"\d+(\.\d+)+", self.shell(command, self.cache))
            found[tool] = version[0] if version else "unknown"
        return found

    def dataset(self, kind: str, megabytes: int, seed: int) -> Path:
        """A generated input, kept for later runs. `KIND.gz` is a folder of eight gzip files."""
        path = self.cache / f"{megabytes}-{seed}-{kind}"
        if path.exists():
            return path
        draft = path.with_name(f"{path.name}.draft")
        if kind.endswith(".gz"):
            plain = self.dataset(kind.removesuffix(".gz"), megabytes, seed)
            draft.mkdir(exist_ok=True)
            command = """"$SPLIT" -n l/8 --filter='gzip > $FILE.gz' "$PLAIN" log-"""
            split = gnu_tool("split", "coreutils")
            self.shell(command, draft, {"SPLIT": split, "PLAIN": str(plain)})
        else:
            generate = [str(build("--example", "generate")), kind, str(megabytes), str(seed)]
            with draft.open("wb") as file:
                subprocess.run(generate, stdout=file, check=True)
        draft.rename(path)
        # Otherwise the first tool to run pays for writing it back.
        os.sync()
        return path

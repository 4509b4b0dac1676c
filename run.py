"""Runs a task of this checkout, after installing what it needs into .venv.

python run.py demo [PICTURE]     mark, collude and trace
python run.py test               the Rust and Python tests
python run.py thorough           the same, with many more cases of each property
python run.py lint               formatting, lints, types and import order
python run.py bench NAME [...]   benchmarks/NAME.py
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TOOLS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(TOOLS / "python")


def call(*command: str, cwd: Path = ROOT, **environment: str) -> None:
    variables = {**os.environ, "PYO3_PYTHON": PYTHON, **environment}
    if status := subprocess.call(command, cwd=cwd, env=variables):
        sys.exit(status)


def install(*groups: str) -> None:
    """Builds a release wheel of the checkout and installs it, so tasks see what users get."""
    if not TOOLS.exists():
        venv.create(TOOLS.parent, with_pip=True)
    print("Installing leaktrace into .venv (the first time takes a few minutes)", file=sys.stderr)
    pip = (PYTHON, "-m", "pip", "install", "--quiet")
    call(*pip, "pip>=25.1")
    call(*pip, ".", *(f"--group={group}" for group in groups))


def demo(*arguments: str) -> None:
    install()
    call(PYTHON, "-m", "leaktrace", "demo", *arguments, cwd=Path.cwd())


def test(*arguments: str, **environment: str) -> None:
    install("test")
    call("cargo", "test", "--locked", "--workspace", "--exclude=leaktrace-bindings", **environment)
    call(PYTHON, "-m", "pytest", "-q", "-n=auto", *arguments, **environment)


def thorough(*arguments: str) -> None:
    test("--hypothesis-profile=thorough", *arguments, PROPTEST_CASES="2000")


def lint() -> None:
    install("test", "lint")
    call("cargo", "fmt", "--all", "--check")
    call("cargo", "clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings")
    call(PYTHON, "-m", "ruff", "format", "--check")
    call(PYTHON, "-m", "ruff", "check")
    call(PYTHON, "-m", "mypy", "--strict")
    call(PYTHON, "-m", "mypy.stubtest", "leaktrace._native")
    call(str(TOOLS / "lint-imports"))


def bench(name: str = "speed", *arguments: str) -> None:
    install("bench")
    call(PYTHON, str(ROOT / "benchmarks" / f"{name}.py"), *arguments, cwd=Path.cwd())


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (demo, test, thorough, lint, bench)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])

"""Importing the package and asking for help load nothing heavy."""

import json
import subprocess
import sys

import pytest

LOADED = """
import json, sys
{baseline}
before = set(sys.modules)
{work}
print(json.dumps([result, sorted(set(sys.modules) - before)]))
"""

BARE_TYPER = """
import typer
def nothing(number: int = 0): ...
app = typer.Typer(rich_markup_mode=None)
app.command()(nothing)
app(["--help"], standalone_mode=False)
app(["--number", "1"], standalone_mode=False)
"""

EVERY_HELP = """
import typer.main
from leaktrace.cli.app import build_app, main

def paths(command, *path):
    yield path
    for name, part in getattr(command, "commands", {}).items():
        yield from paths(part, *path, name)

result = {}
for path in paths(typer.main.get_command(build_app())):
    try:
        main([*path, "--help"])
    except SystemExit as stop:
        result[" ".join(path)] = stop.code
"""


@pytest.mark.parametrize(
    ("baseline", "work", "expected"),
    [
        ("", "import leaktrace; result = {}", set()),
        (BARE_TYPER, EVERY_HELP, {"", "mark", "audit scheme"}),
    ],
    ids=["import", "help"],
)
def test_nothing_heavy_is_loaded(baseline, work, expected):
    """Any library beyond what Typer itself needs counts, so that new ones are covered too."""
    program = LOADED.format(baseline=baseline, work=work)
    output = subprocess.check_output([sys.executable, "-c", program])
    statuses, modules = json.loads(output.splitlines()[-1])
    assert expected <= statuses.keys()
    assert not any(statuses.values())
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    assert packages - sys.stdlib_module_names <= {"lazy_loader", "leaktrace", "typer", "click"}
    assert "leaktrace._native" not in modules

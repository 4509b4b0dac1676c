import base64
import io
import math
import re
import shlex
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import leaktrace as lt
from leaktrace.bounds import odds, rounded_up
from leaktrace.cli.verdicts import say_verdict
from leaktrace.workflow.trace.report import write_report

HOSTILE = "<script>alert(1)</script> {{7*7}} $x$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def copies(toy):
    result = lt.mark(toy("a.npy"), [HOSTILE, "Bystander", "Earlier suspect"], "out")
    return {copy.recipient.name: copy for copy in result.copies}


def test_the_report_names_the_accused_and_gives_nothing_else_away(copies, run):
    run("trace", copies["Earlier suspect"].path)
    assert run("trace", copies[HOSTILE].path, "--report", "report.html").code == 0
    page, vault, work = Page("report.html"), lt.Vault(), copies[HOSTILE].work
    for fact in (HOSTILE, copies[HOSTILE].sha256, work.sha256, "1 named, 0 of them here too"):
        assert fact in page.text
    assert "script" not in page.tags
    assert [address[:11] for address in page.addresses] == ["data:image/"] * 3
    *photos, plot = (base64.b64decode(address.partition(",")[2]) for address in page.addresses)
    assert [Image.open(io.BytesIO(photo)).size for photo in photos] == [(4, 4)] * 2

    keys = Path("vault/key").read_text().strip(), vault.work_key(work).secret_bytes().hex()
    everything = Path("report.html").read_text("utf-8") + plot.decode()
    for secret in ("Bystander", "Earlier suspect", str(vault.path), *keys):
        assert secret not in everything


def test_the_reports_commands_repeat_its_verdict(copies, run):
    leak = copies["Bystander"].path.rename("-it's $(here).npy").absolute()
    (first,) = run("trace", leak, "--report", "report.html", "--json").json
    export, repeat = (t for t in Page("report.html").texts if t.startswith("leaktrace "))
    assert run(*shlex.split(export)[1:]).code == 0
    (second,) = run(*shlex.split(repeat)[1:], "--json").json
    assert second["accused"] == first["accused"] != []


def test_a_report_on_nothing_says_so(copies, toy, run):
    assert run("trace", "a.npy", toy("b.npy", scene=1), "--report", "report.html").code == 1
    text = Page("report.html").text
    assert "No mark can be read" in text
    assert "not recognised" in text


def test_notes_reach_the_terminal_the_json_and_the_report(copies, capsys):
    result = replace(lt.trace(copies["Bystander"].path), notes=(HOSTILE,))
    say_verdict(result)
    write_report(result, "report.html")
    assert HOSTILE in capsys.readouterr().out
    assert result.to_dict()["cautions"] == [HOSTILE]
    assert HOSTILE in Page("report.html").text


def test_an_existing_file_stops_the_trace_before_it_starts(copies, run):
    Path("report.html").write_text("mine")
    assert run("trace", copies["Bystander"].path, "--report", "report.html").code == 2
    assert Path("report.html").read_text() == "mine"
    assert lt.Vault().traces(copies["Bystander"].work) == []


@given(st.floats(1e-30, 0.99))
def test_odds_never_overstate_the_evidence(bound):
    pattern = r"(\d+) in ([0-9,]+)([⁰¹²³⁴⁵⁶⁷⁸⁹]*) ?(\w*)"
    top, bottom, power, name = re.fullmatch(pattern, odds(bound)).groups()
    exponent = int("".join(str("⁰¹²³⁴⁵⁶⁷⁸⁹".index(digit)) for digit in power) or 1)
    scale = {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}[name]
    stated = int(top) / (int(bottom.replace(",", "")) ** exponent * scale)
    assert bound * (1 - 1e-15) <= stated <= bound * 10


@given(st.floats(1e-30, 1))
@example(1.04e-9)
@example(math.nextafter(1e-6, 1))
def test_a_bound_is_never_rounded_down(bound):
    assert bound <= float(rounded_up(bound)) <= 1.1 * bound


def test_round_bounds_stay_round_and_their_neighbours_do_not():
    assert [rounded_up(each) for each in (1e-30, 1e-9, 0.07)] == ["1e-30", "1e-09", "0.07"]
    assert [odds(each) for each in (1e-9, 0.55)] == ["1 in 1 billion", "55 in 100"]
    assert odds(math.nextafter(1e-6, 1)) == "1 in 900,000"


def test_the_terminal_rounds_a_bound_up_and_needs_no_expert(copies, capsys):
    result = lt.trace(copies["Bystander"].path)
    say_verdict(
        replace(result, accused=[replace(result.accused[0], false_accusation_bound=1.04e-9)])
    )
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  Bystander  (false-accusation bound 1.1e-09)",
        "Estimated: the leak was made from a single copy. The mark is strong.",
    ]

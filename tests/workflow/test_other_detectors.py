import csv
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import leaktrace as lt

NAMES = [f"viewer {n}" for n in range(30)]


@pytest.fixture
def bits():
    lt.export_codewords("film", NAMES, "bits.npy", length=768, biases_out="biases.npy")
    bits = np.load("bits.npy")
    np.save("leak.npy", (2.0 * bits[[4, 20]] - 1).mean(axis=0))
    return bits


def named(line):
    return sorted(each["recipient"] for each in line["accused"])


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_exported_codewords_are_traced(bits, run):
    np.save("noise.npy", np.random.default_rng(0).normal(size=768))
    result = run("decode", "leak.npy", "noise.npy", "--work", "film", "--json")
    assert [named(line) for line in result.json] == [["viewer 20", "viewer 4"], []]
    assert (result.code, result.json[1]["outcome"]) == (0, "no-mark")
    assert run("decode", "noise.npy", "--work", "film", "--plot", "nobody.png").code == 1
    pooled = run("decode", "leak.npy", "noise.npy", "--work", "film", "--same-source")
    assert (pooled.out.count("traced"), pooled.out.count("viewer")) == (1, 2)
    assert Image.open("nobody.png").format == "PNG"
    assert len(lt.Vault().traces(lt.Vault().work("film"))) == 5


def test_issuing_again_repeats_codewords_in_a_form_that_a_spreadsheet_keeps(bits, run):
    result = run("codewords", "film", "--to", "=new", "--to", "viewer 7", "--out", "more.csv")
    new, old = rows("more.csv")
    assert (result.code, new["recipient"]) == (0, "'=new")
    assert old["codeword"] == "0b" + "".join(map(str, bits[7]))
    assert [row["recipient"] for row in rows("bits.recipients.csv")] == NAMES
    assert len(lt.Vault().holders(lt.Vault().work("film"))) == 31
    if os.name == "posix":
        assert {path.stat().st_mode & 0o77 for path in Path().glob("[bm]*")} == {0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("film --out bits.npy", "exists"),
        ("film --out new.txt", "must end in"),
        ("film --out new.csv --length 512", "already registered, with length 768"),
        ("flim --out new.csv", "--length registers one"),
        ("long --out new.csv --length 40000", "write a .npy"),
    ],
)
def test_a_refused_export_issues_nothing(bits, run, arguments, message):
    result = run("codewords", "--to", "new", *arguments.split())
    assert result.code == 2
    assert message in result.err
    (work,) = lt.Vault().works()
    assert len(lt.Vault().holders(work)) == 30


def test_a_work_without_media_is_verified_backed_up_and_exported(bits):
    vault = lt.Vault()
    for copy in (vault.backup("backup"), vault.export(vault.work("film"), "export")):
        assert copy.verify() == []
        (found,) = lt.decode_files("leak.npy", work="film", vault=copy)
        assert sorted(each.user for each in found.accused) == [4, 20]


def test_the_codeword_in_a_marked_copy_can_be_exported(toy):
    lt.mark(toy("a.npy"), ["Ana", "Ben"], "out")
    lt.export_codewords("a.npy", ["Ana", "Ben"], "bits.npy")
    ana, ben = np.load("bits.npy")
    np.testing.assert_array_equal(np.load("out/Ana/a.npy") != np.load("out/Ben/a.npy"), ana != ben)


def test_imported_codes_in_each_form(bits, run):
    lt.export_codewords("film", NAMES, "named.csv", biases_out="biases.csv")
    np.savetxt("matrix.csv", bits, "%d", ";", header="Our code")
    for code, biases in [("bits.npy", "biases.csv"), ("matrix.csv", "biases.npy")]:
        (line,) = run("decode", "leak.npy", "--code", code, "--biases", biases, "--json").json
        assert sorted(each["user"] for each in line["accused"]) == [4, 20]
    result = run("decode", "leak.npy", "--code", "named.csv", "--biases", "biases.csv", "--json")
    assert named(result.json[0]) == ["viewer 20", "viewer 4"]


def test_an_imported_code_needs_its_own_biases(bits, run):
    np.save("flipped.npy", 1 - np.load("biases.npy"))
    wrong = run("decode", "leak.npy", "--code", "bits.npy", "--biases", "flipped.npy")
    assert (wrong.code, wrong.out) == (2, "")
    assert "contradicts its biases" in wrong.err
    assert run("decode", "leak.npy", "--code", "bits.npy").code == 2


def test_the_guides_example(run):
    guide = (Path(__file__).parents[2] / "docs" / "other-detectors.md").read_text("utf-8")
    issue, decode = re.findall(r"^leaktrace (.* --.*)", guide, re.M)[:2]
    Path("people.csv").write_text("\n".join(["name", *NAMES]))
    assert run(*shlex.split(issue)).code == 0
    codeword = rows("codewords.csv")[9]["codeword"][2:]
    lines = [f"{position},{bit}" for position, bit in enumerate(codeword) if position % 3]
    Path("symbols.csv").write_text("\n".join(["position,value", *lines]))
    result = run(*shlex.split(decode))
    assert (result.code, re.findall(r"viewer \d+", result.out)) == (0, ["viewer 9"])
    assert Path("scores.png").exists()

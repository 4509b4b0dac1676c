import csv
import json
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from leaktrace import audit, spread
from leaktrace.audit.figures.simulated import photo
from leaktrace.cli.app import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["audit", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_schemes_simulation_agrees_with_its_theory(run, tmp_path):
    options = ["--dimension", "100", "--dwr", "13", "--method", "pca", "--method", "mmse", "--json"]
    outputs = ["--plot", tmp_path / "plot.png", "--csv", tmp_path / "curves.csv"]
    code, out, _ = run("scheme", "additive", *options, *outputs)
    report = json.loads(out)
    needed = {curve["name"]: curve["needed"] for curve in report["estimators"] + report["theory"]}
    assert code == 0
    assert needed["theory-bound"] <= needed["theory-mmse"] < needed["theory-pca"]
    assert needed["pca"] == pytest.approx(needed["theory-pca"], rel=0.2)
    assert needed["mmse"] == pytest.approx(needed["theory-mmse"], rel=0.2)
    assert Image.open(tmp_path / "plot.png").width > 500
    with (tmp_path / "curves.csv").open(encoding="utf-8-sig") as file:
        assert {row["curve"] for row in csv.DictReader(file)} == needed.keys()


def test_own_pictures_as_hosts(run):
    options = [
        "--dwr",
        "21",
        "--rejection",
        "0.5",
        "--method",
        "ml",
        "--method",
        "pca",
        "--trials",
        "3",
    ]
    code, out, _ = run("scheme", "improved", photo("camera"), *options)
    assert code == 0
    assert "over 409" in out
    assert "observations expose the carriers (ml)" in out


def test_an_unbroken_scheme_is_never_called_secure():
    scheme = spread.NaturalWatermarking.undetectable(dimension=40)
    exposure = audit.audit_scheme(scheme, methods=["ml"], trials=3, max_observations=200)
    assert "not broken by these estimators within 200" in exposure.summary


def test_a_scheme_of_ones_own():
    @dataclass(frozen=True, kw_only=True)
    class Doubled(spread.Scheme):
        def mark(self, hosts, symbols, carriers, rng):
            return spread.embed(hosts, 2 * self.energy**0.5 * symbols, carriers)

    own, plain = (
        audit.audit_scheme(kind(dimension=60, dwr_db=15), methods=["mmse"])
        for kind in (Doubled, spread.AdditiveSS)
    )
    assert own.estimators[0].needed == pytest.approx(plain.estimators[0].needed / 4, rel=0.3)
    assert own.theory == ()


def test_carriers_come_out_of_saved_pictures_but_not_unmarked_ones(run, tmp_path):
    layout, rng = spread.BlockLayout(), np.random.default_rng(0)
    pixels = np.asarray(Image.open(photo("camera")))
    hosts = layout.hosts(pixels)
    scheme = spread.ImprovedSS(dimension=200, dwr_db=18, rejection=0.5, host_variance=hosts.var())
    carriers = scheme.random_carriers(rng)
    marked = layout.restore(pixels, scheme.embed(hosts, rng.integers(0, 2, len(hosts)), carriers))
    Image.fromarray(marked.round().clip(0, 255).astype(np.uint8)).save(tmp_path / "märked.PNG")

    code, out, _ = run("observations", tmp_path, "--out", tmp_path / "found.npy", "--json")
    assert (code, json.loads(out)["outcome"]) == (0, "found")
    assert audit.correlation(np.load(tmp_path / "found.npy"), carriers) > 0.99
    code, out, _ = run("observations", photo("camera"))
    assert code == 1
    assert "Found" not in out


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "I;16"])
def test_a_pictures_mode_does_not_change_its_hosts(tmp_path, mode):
    grey = Image.open(photo("coins"))
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    (deep if mode == "I;16" else grey.convert(mode)).save(tmp_path / "saved.png")
    assert np.allclose(audit.load_rows(tmp_path), audit.load_rows(photo("coins")), atol=1e-3)


def test_figures_come_with_their_data(run, tmp_path):
    figures = [part for number in (4, 6, 9) for part in ("--figure", number)]
    code, out, _ = run("figures", "--out", tmp_path, "--trials", 1, *figures)
    assert (code, len(out.splitlines())) == (0, 6)
    with (tmp_path / "figure-9.csv").open(encoding="utf-8-sig") as file:
        last = {row["curve"]: float(row["y"]) for row in csv.DictReader(file)}
    assert last["ml"] > 0.9 > last["pca-ica"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scheme improved --dwr 25 --dimension 100 --rejection 0.6", "between 0 and 0.5623"),
        ("scheme improved --dwr 25 --dimension 100", "needs --rejection"),
        ("scheme additive --dwr 25 --dimension 100 --rejection 0.1", "takes no --rejection"),
        ("scheme additive --dwr 25", "give --dimension"),
        ("scheme additive --dwr 25 --dimension 9 rows.npy", "dimension 6"),
        ("scheme additive --dwr 25 --dimension 1000000", "at most 536"),
        ("scheme additive --dwr 25 --dimension 9 --plot plot.docx", "must end in"),
        ("observations rows.npy --out rows.npy", "also an input"),
        ("observations missing.npy", "No such file"),
        ("observations objects.npy", "not a .npy file of numbers"),
        ("observations cut.npy", "or is damaged"),
        ("observations rows.npy words.npy", "words.npy must hold real numbers"),
        ("observations notes.txt", "neither a picture"),
        ("figures --out figures --figure 10", "no figure 10"),
    ],
)
def test_errors_name_the_cause(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", np.eye(6))
    np.save("objects.npy", np.array([{}]))
    np.save("words.npy", np.full((6, 6), "a"))
    Path("cut.npy").write_bytes(Path("rows.npy").read_bytes().replace(b"(6, 6)", b"((6, 6"))
    Path("notes.txt").write_text("1,2\n")
    code, _, error = run(*arguments.split())
    assert code == 2
    assert cause in error


def test_colluders_escape_a_reused_carrier_but_not_fresh_ones():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "reused_carrier.py"))
    reused, fresh = example["run"]()
    assert reused.accused == []
    assert sorted(fresh.accused) == example["COLLUDERS"]

import csv
import json

import numpy as np
import pytest
from scipy import optimize, stats

import leaktrace as lt
from leaktrace.cli.app import main
from leaktrace.tracing import ATTACKS, DECODERS, Scenario


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    return ended.value.code, *capsys.readouterr()


@pytest.mark.parametrize("attack", ATTACKS)
def test_no_attack_alters_a_symbol_that_all_share(attack):
    codewords = np.random.default_rng(0).integers(0, 2, (4, 4000)).astype(np.uint8)
    output, ones = ATTACKS[attack](codewords, np.random.default_rng(1)), codewords.sum(axis=0)
    np.testing.assert_allclose(output[ones == 4], 1)
    np.testing.assert_allclose(output[ones == 0], -1)
    expected = {"majority": -1, "median": -1, "minority": 1, "all-ones": 1}
    expected |= {"coin-flip": 0, "average2": 0}
    if attack != "worst-case":
        assert output[ones == 1].mean() == pytest.approx(expected.get(attack, -0.5), abs=0.1)


def test_decoders_rank_as_theory_says_on_identical_trials():
    result = lt.simulate(1000, 500, 4, snr_db=8, decoders=DECODERS, trials=20)
    named = {name: each.named.mean for name, each in result.decoders.items()}
    assert named["symmetric"] < named["informed"] < named["leaktrace"] <= named["oracle"]
    assert named["informed"] <= named["iterative"] <= named["oracle"]
    assert 0 < named["paper-single"] <= 1 < named["paper-true-model"]
    again = lt.simulate(1000, 500, 4, snr_db=8, decoders="oracle", trials=20, threads=1)
    assert np.array_equal(again["oracle"].caught, result["oracle"].caught)


def test_own_attacks_and_decoders_are_counted():
    def first_copy(codewords, random):
        return 2.0 * codewords[0] - 1

    def best_two(trial):
        return trial.code.top(np.sign(trial.soft), 2)[0]

    result = lt.simulate(200, 300, 1, first_copy, decoders=[best_two], trials=10)["best_two"]
    assert (result.named.mean, result.innocents.mean, result.silent_rate.mean) == (1, 1, 0)
    assert result.innocent_rate.low == pytest.approx(stats.beta.ppf(0.025, 10, 1))
    with pytest.raises(lt.InputError, match="count of ones"):
        lt.simulate(200, 300, 1, first_copy, decoders="oracle", trials=1)


def test_simulation_confirms_a_plan():
    plan = lt.plan(1000, 3, snr_db=6, false_accusation=1e-3, attack="uniform")

    def share(length):
        result = lt.simulate(1000, round(length), 3, snr_db=6, decoders="leaktrace", trials=80)
        return result["leaktrace"].named.mean / 3

    assert share(0.85 * plan.length) < 0.9 < share(1.15 * plan.length)


def test_the_two_directions_of_a_plan_agree():
    length = lt.plan(10_000, colluders=6).length
    assert lt.plan(10_000, length=length).colluders == 6
    assert lt.plan(10_000, length=length - 8).colluders == 5
    assert lt.plan(10_000, length=16).colluders == 0
    with pytest.raises(lt.InputError, match="either"):
        lt.plan(10_000)


def test_a_scenario_refuses_more_colluders_than_users():
    with pytest.raises(lt.InputError, match="colluders"):
        Scenario(users=3, colluders=4)


def test_the_simulate_command(capsys, tmp_path):
    plot, table = tmp_path / "out.svg", tmp_path / "out.csv"
    common = ["simulate", "--users", 200, "--colluders", 2, "--trials", 4, "--snr-db", "inf"]
    lengths = ["--length", 8, "--length", 600, "--attack", "Average", "--decoder", "leaktrace"]
    status, out, _ = run(capsys, *common, *lengths, "--plot", plot, "--csv", table, "--json")
    assert status == 0
    assert [row["named_mean"] for row in json.loads(out)] == [0, 2]
    with table.open(encoding="utf-8-sig") as file:
        assert [row["named_mean"] for row in csv.DictReader(file)] == ["0.0", "2.0"]
    assert "<svg" in plot.read_text()
    status, _, error = run(capsys, *common, "--attack", "sneaky")
    assert (status, "there is no attack 'sneaky'" in error) == (2, True)


def test_the_plan_command(capsys, tmp_path):
    arguments = ["plan", "--users", 500, "--colluders", 3]
    status, out, _ = run(capsys, *arguments, "--json", "--plot", tmp_path / "plan.png")
    assert (status, json.loads(out)["length"]) == (0, lt.plan(500, 3).length)
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")
    assert f"{lt.plan(500, 3).length:,} positions" in run(capsys, *arguments)[1]


def test_the_papers_figures_are_redrawn(capsys, tmp_path):
    status, out, _ = run(capsys, "simulate", "--paper-figures", tmp_path, "--trials", 1)
    assert (status, len(out.splitlines())) == (0, 6)
    with (tmp_path / "figure-3.csv").open(encoding="utf-8-sig") as file:
        curves = {row["curve"] for row in csv.DictReader(file)}
    assert "uniform, true model: colluders" in curves


@pytest.mark.parametrize("colluders", [3, 5, 10])
def test_the_worst_case_attack_is_the_minimum_that_a_general_solver_finds(colluders):
    p, ones = np.sin(np.pi / 2 * (np.arange(200) + 0.5) / 200) ** 2, np.arange(colluders)
    others = stats.binom.pmf(ones, colluders - 1, p[:, None])

    def information(inner):
        rule = np.r_[0, inner, 1]
        one, zero = (np.clip(others @ part, 0, 1) for part in (rule[1:], rule[:-1]))
        mixed, if_one, if_zero = stats.bernoulli.entropy([p * one + (1 - p) * zero, one, zero])
        return np.sum(mixed - p * if_one - (1 - p) * if_zero)

    solved = optimize.minimize(information, ones[1:] / colluders, bounds=[(0, 1)] * len(ones[1:]))
    ours = ATTACKS["worst-case"].outputs(colluders).chances[1:-1, 1]
    assert ours == pytest.approx(solved.x, abs=2e-3)


def test_finished_points_are_shown_after_ctrl_c(capsys, monkeypatch):
    def stops(trial):
        if trial.code.length == 128:
            raise KeyboardInterrupt
        return []

    def in_this_thread(job, trials, threads):
        return map(job, range(trials))

    monkeypatch.setitem(DECODERS, "stops", stops)
    monkeypatch.setattr("leaktrace.tracing.simulate.simulation._locally", in_this_thread)
    options = ["--users", 20, "--length", 64, "--length", 128, "--decoder", "stops", "--json"]
    status, out, _ = run(capsys, "simulate", *options)
    assert (status, [row["length"] for row in json.loads(out)]) == (130, [64])

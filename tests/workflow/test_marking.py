import csv
import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import leaktrace as lt


def deliveries(path="out/deliveries.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_recipient_gets_a_folder_and_the_list_matches_the_files(toy):
    names = ["Ana <ana@x.org>", "ana", "../x", "=1+1", "李雷", "deliveries.csv"]
    lt.mark([toy("a.npy"), toy("=é, b.npy", scene=1)], names, "out")
    rows = deliveries()
    assert {row["recipient"] for row in rows} == {"Ana", "ana", "../x", "'=1+1", *names[4:]}
    assert {row["email"] for row in rows} == {"ana@x.org", ""}
    files = {path for path in Path("out").rglob("*") if path.is_file()}
    assert files == {Path("out", row["path"]) for row in rows} | {Path("out/deliveries.csv")}
    assert {len(path.parts) for path in files} == {2, 3}
    assert len({row["sha256"] for row in rows}) == 12
    for row in rows:
        assert hashlib.sha256(Path("out", row["path"]).read_bytes()).hexdigest() == row["sha256"]


def test_marking_again_adds_recipients_and_repeats_earlier_copies(toy):
    (first,) = lt.mark(toy("a.npy"), ["Ana"], "out").copies
    second = lt.mark("a.npy", ["Ben", "Ana"], "out")
    assert {copy.recipient.name: copy.new for copy in second.copies} == {"Ana": False, "Ben": True}
    assert lt.mark("a.npy", ["Ana"], "elsewhere").copies[0].sha256 == first.sha256
    lt.mark(toy("b.npy", scene=1), ["Cy"], "out")
    assert [row["path"] for row in deliveries()] == ["Ana/a.npy", "Ben/a.npy", "Cy/b.npy"]


def test_a_bare_name_from_an_earlier_run_is_pointed_out(toy):
    messages = []
    lt.mark(toy("a.npy"), ["Ana", "Ben <ben@x.org>"], "out")
    lt.mark(toy("b.npy", scene=1), ["Ana", "Ben <ben@x.org>", "Cy"], "out", notify=messages.append)
    vault = lt.Vault()
    day = vault.issues(vault.work("a.npy"))[0].issued[:10]
    (message,) = messages
    assert f"the same person as before, by name or id alone: Ana (first marked {day})." in message


def test_an_edited_list_of_deliveries_is_left_alone(toy):
    lt.mark(toy("a.npy"), ["Ana"], "out")
    Path("out/deliveries.csv").write_text("my notes")
    assert lt.mark("a.npy", ["Ben"], "out").deliveries.name == "deliveries-2.csv"
    assert Path("out/deliveries.csv").read_text() == "my notes"


def test_a_file_in_a_copys_place_is_neither_replaced_nor_adopted(toy):
    lt.mark(toy("a.npy"), ["Ana", "Ben"], "out")
    shutil.copy("out/Ana/a.npy", "out/Ben/a.npy")
    (refusal,) = lt.mark("a.npy", ["Ana", "Ben"], "out").refused
    assert "Ben/a.npy exists" in refusal.reason
    assert Path("out/Ben/a.npy").read_bytes() == Path("out/Ana/a.npy").read_bytes()


def test_bad_files_are_listed_and_the_rest_are_marked(toy):
    toy("shoot/a.npy"), toy("shoot/.hidden.npy"), toy("other/A.npy", scene=1)
    Path("shoot/notes.txt").write_text("hello")
    result = lt.mark(["shoot", "other/A.npy", "missing.npy"], ["Ana"], "out")
    assert [copy.path.name for copy in result.copies] == ["a.npy"]
    reasons = {refusal.path.name: refusal.reason for refusal in result.refused}
    assert list(reasons) == ["A.npy", "missing.npy", "notes.txt"]
    assert "same name" in reasons["A.npy"]


def test_no_vault_is_made_unless_a_work_is_registered():
    assert lt.mark("missing.jpg", ["Ana"], "out").refused
    assert list(Path().iterdir()) == []


def test_a_copy_is_refused_as_an_original_but_a_similar_take_is_not(toy):
    lt.mark(toy("a.npy"), ["Ana"], "out")
    np.save("edited.npy", np.load("out/Ana/a.npy") + np.random.default_rng(0).normal(0, 0.5, 512))
    result = lt.mark(["out/Ana/a.npy", "edited.npy", toy("b.npy", take=1)], ["Ben"], "out2")
    exact, edited = (refusal.reason for refusal in result.refused)
    assert "the copy made for Ana" in exact
    assert "carries the mark of a copy of a.npy" in edited
    assert [copy.path.name for copy in result.copies] == ["b.npy"]


def test_a_copy_is_refused_and_traced_among_sixty_look_alikes(toy):
    lt.mark([toy(f"{take}.npy", take=take) for take in range(60)], ["Ana"], "out")
    np.save("edited.npy", np.load("out/Ana/59.npy") + 0.01)
    (refusal,) = lt.mark("edited.npy", ["Ben"], "out").refused
    assert "a copy of 59.npy" in refusal.reason
    found = lt.trace("edited.npy")
    assert (found.accused[0].recipient.name, found.works_tried) == ("Ana", 60)


def test_disk_space_is_checked_before_any_copy(toy, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(lt.InputError, match=r"1.0 MB free, and this needs about 2.0 MB"):
        lt.mark(toy("a.npy"), [f"r{n}" for n in range(300)], "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("out", [".", "vault", "vault/copies"])
def test_copies_and_vault_stay_apart(toy, out):
    with pytest.raises(lt.InputError, match="one inside the other"):
        lt.mark(toy("a.npy"), ["Ana"], out)


def test_progress_reaches_its_total(toy):
    calls = []
    lt.mark(toy("a.npy"), ["Ana", "Ben", "Cy"], "out", progress=lambda *call: calls.append(call))
    copies = [done for done, total in calls if total == 3]
    assert copies == sorted(copies)
    assert (copies[0], copies[-1]) == (0, 3)

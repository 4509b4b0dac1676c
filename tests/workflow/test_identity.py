"""No history of lists, renames, backups and exports makes a verdict show the wrong person."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import leaktrace as lt
from leaktrace import Recipient

DESK = "desk@x.org"
WORKS = ("0.npy", "1.npy")
STREAM_LENGTH = 256


@dataclass(eq=False)
class Reader:
    """A real person, or the shared mailbox. The model knows who they are; the vault sees lists."""

    first_name: str
    email: str
    surname: str = ""
    is_namesake: bool = False
    listings: set = field(default_factory=set)
    """Every name, email and id under which they were ever listed."""

    def entry(self, columns, row):
        """Lists number their rows, and mailboxes are shared."""
        if self.is_namesake:  # No records could tell two people apart without this.
            return Recipient(self.first_name, self.email)
        name = f"{self.first_name} {self.surname}" if "name" in columns else ""
        email = self.email if "email" in columns or not name.strip() else None
        return Recipient(name, email, str(row) if "id" in columns else None)


def pick(items, number):
    return items[number % len(items)]


ANY = st.integers(0, 11)
WHO = st.lists(st.integers(0, 5), min_size=2, max_size=4, unique=True)
COLUMNS = st.sampled_from(["name email id", "name email", "name id", "name"])


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir="."))
        self.readers = [
            Reader("Ana", "ana@x.org"),
            Reader("Ben", DESK),
            Reader("Cai", DESK),
            Reader("Di", "di@x.org"),
            Reader("", DESK),
            Reader("Ana", "other-ana@x.org", is_namesake=True),
        ]
        self.vaults = [lt.Vault.create(self.folder / "vault")]
        self.vaults[0].register_code("match", STREAM_LENGTH, 2, "external-stream")
        self.exports = []
        self.sent = {}  # The content of each file sent, and who had it under which entries.
        self.on_record = {}  # By vault, the files and viewers that it must be able to name.
        self.viewers = {}
        self.last_list = None

    def teardown(self):
        for vault in self.vaults + self.exports:
            self.check(vault)
        shutil.rmtree(self.folder)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    @initialize(who=WHO, columns=COLUMNS)
    def begin(self, who, columns):
        self.send(0, WORKS[0], who, columns, shared_folder=False)

    @rule(
        vault=ANY,
        work=st.sampled_from(WORKS),
        who=WHO,
        columns=COLUMNS,
        shared_folder=st.booleans(),
    )
    def send(self, vault, work, who, columns, shared_folder):
        self.last_list = vault, who, columns
        vault = pick(self.vaults, vault)
        readers = {
            self.readers[n].entry(columns, row): self.readers[n] for row, n in enumerate(who)
        }
        out = self.folder / "out" if shared_folder else self.new_folder()

        def mark(**declared):
            return lt.mark(work, list(readers), out, vault=vault, threads=1, **declared).copies

        with suppress(lt.InputError):
            try:
                copies = mark()
            except lt.IdentityError as error:
                # The sender passes --renamed if any one clash is a true renaming, and looks no
                # further. If that is refused, they declare each true one.
                true = [
                    clash.shared
                    for clash in error.clashes
                    if all(p.name in readers[clash.entry].listings for p in clash.people)
                ]
                try:
                    copies = mark(renamed=bool(true))
                except lt.IdentityError:
                    copies = mark(same_person=true)
            people = {
                p.identifier: e for p, e in zip(vault.enrol([*readers]), readers, strict=True)
            }
            for copy in copies:
                self.deliver(vault, copy, people[copy.recipient.identifier], readers)
        for entry, reader in readers.items():
            reader.listings |= {entry.name, entry.email, entry.id}

    @rule(work=st.sampled_from(WORKS), married=ANY, joined=ANY)
    def send_next_months_list(self, work, married, joined):
        """One person has a new surname, and another's row has gone to someone else."""
        vault, who, columns = self.last_list
        if (reader := pick(who, married)) < 4:
            self.marry(reader, "Costa" if self.readers[reader].surname == "Silva" else "Silva")
        newcomer = pick([n for n in range(5) if n not in who], joined)
        who = [newcomer if n == pick(who, married + 1) else n for n in who]
        self.send(vault, work, who, columns, shared_folder=False)

    @precondition(lambda self: len(self.vaults) < 3)
    @rule(before=ANY, after=ANY, work=st.sampled_from(WORKS))
    def restore_after_a_sending(self, before, after, work):
        last_list = self.last_list
        self.back_up(0)
        self.send(0, WORKS[0], [pick((0, 5), before)], "name email", shared_folder=True)
        self.send(-1, work, [pick((5, 0), after)], "name email", shared_folder=True)
        self.last_list = last_list

    def deliver(self, vault, copy, entry, readers):
        """The whole folder goes out, with whatever earlier runs left in it."""
        for path in copy.path.parent.iterdir():
            reader, names = self.sent.setdefault(path.read_bytes(), (readers[entry], set()))
            assert reader is readers[entry], "two people hold one copy"
            names.add(entry.name)
        self.on_record.setdefault(vault.path, set()).add(copy.path.read_bytes())

    @rule(who=st.integers(0, 3), surname=st.sampled_from(["Silva", "Costa"]))
    def marry(self, who, surname):
        self.readers[who].surname = surname

    @rule(who=st.integers(0, 3), email=st.sampled_from([DESK, "ana@x.org", "new@x.org"]))
    def take_over_a_mailbox(self, who, email):
        self.readers[who].email = email

    @precondition(lambda self: len(self.vaults) < 3)
    @rule(vault=ANY)
    def back_up(self, vault):
        """Marking with a backup later is what restoring it comes to."""
        source = pick(self.vaults, vault)
        self.vaults.append(self.inherit(source, source.backup(self.new_folder())))

    @precondition(lambda self: len(self.exports) < 2)
    @rule(vault=ANY)
    def export(self, vault):
        source = pick(self.vaults, vault)
        self.exports.append(self.inherit(source, source.export(source.works(), self.new_folder())))

    def inherit(self, source, copy):
        self.on_record[copy.path] = set(self.on_record.get(source.path, ()))
        return copy

    @rule(vault=ANY, viewer=st.sampled_from(["Ana", "ana", "1", DESK]))
    def admit_a_viewer(self, vault, viewer):
        vault = pick(self.vaults + self.exports, vault)
        with lt.stream.Issuer("match", vault=vault) as issuer:
            self.viewers[issuer.codeword(viewer).tobytes()] = viewer
        self.on_record.setdefault(vault.path, set()).add(viewer)

    @rule(into=ANY, source=ANY)
    def merge(self, into, source):
        into, source = pick(self.vaults, into), pick(self.vaults + self.exports, source)
        if into is not source:
            into.merge(source)
            viewers = {
                each for each in self.on_record.get(source.path, ()) if isinstance(each, str)
            }
            self.on_record.setdefault(into.path, set()).update(viewers)

    def check(self, vault):
        known, leak = self.on_record.get(vault.path, ()), self.folder / "leak.npy"
        for content, (reader, names) in self.sent.items():
            leak.write_bytes(content)
            shown = [each.recipient for each in lt.trace(leak, vault=vault, threads=1).accused]
            assert len(shown) == 1 if content in known else len(shown) <= 1
            for person in shown:
                assert person.name in names
                assert {person.email, person.id, *person.former_names} <= reader.listings | {None}
        for codeword, viewer in self.viewers.items() if vault.viewers(vault.work("match")) else ():
            np.save(leak, np.frombuffer(codeword, np.uint8))
            (found,) = lt.decode_files(leak, work="match", vault=vault, threads=1)
            assert [each.recipient.name for each in found.accused] == [viewer] * (viewer in known)


def test_no_history_shows_anyone_else(toy, monkeypatch):
    for scene, name in enumerate(WORKS):
        toy(name, scene)
    # Neither bears on who is who, and they would take most of the time.
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr("leaktrace.workflow.mark.marking.colluders_withstood", lambda *_: 1)
    run_state_machine_as_test(Histories, settings=settings(stateful_step_count=15))


def shown(leak):
    return [str(each.recipient) for each in lt.trace(leak).accused]


def test_every_clash_is_listed_and_a_row_number_joins_nobody(toy, run):
    Path("may.csv").write_text("id,name,email\n1,Ana,ana@x.org\n2,Ben,ben@x.org\n")
    Path("june.csv").write_text("id,name,email\n1,Ana Silva,ana@x.org\n2,Carl,carl@x.org\n")
    run("mark", toy("a.npy"), "--recipients", "may.csv", "--out", "may")
    june = "mark", "a.npy", "--recipients", "june.csv", "--out", "june"
    refused = run(*june)
    assert (refused.code, refused.err.count("belongs to")) == (2, 2)
    assert "id 2 belongs to Ben" in run(*june, "--renamed").err
    assert not Path("june").exists()

    Path("june.csv").write_text("id,name,email\n1,Ana Silva,ana@x.org\n3,Carl,carl@x.org\n")
    assert run(*june, "--same-person", "1").code == 0
    assert shown("may/Ben/a.npy") == ["Ben <ben@x.org> (id 2)"]
    assert shown("june/Carl/a.npy") == ["Carl <carl@x.org> (id 3)"]
    assert Path("june/Ana/a.npy").read_bytes() == Path("may/Ana/a.npy").read_bytes()


def test_a_verdict_shows_a_person_as_they_were_listed_for_that_copy(toy):
    lt.mark(toy("a.npy"), [DESK, "Di <di@x.org>"], "out")
    later = [Recipient("Ana", DESK, "101"), Recipient("Ben", DESK, "102"), "Di Costa <di@x.org>"]
    lt.mark(toy("b.npy", scene=1), later, "out", renamed=True)
    assert shown(f"out/{DESK}/a.npy") == [DESK]
    assert shown("out/Ana/b.npy") == [f"Ana <{DESK}> (id 101)"]
    before, after = (lt.trace(f"out/Di/{name}").accused[0].recipient for name in ("a.npy", "b.npy"))
    assert (before.name, before.former_names) == ("Di", ("Di Costa",))
    assert (after.name, after.former_names) == ("Di Costa", ("Di",))


@pytest.mark.parametrize("edit", [lambda text: text, lambda text: text.replace(",", ";")])
def test_a_restored_vault_does_not_reuse_a_namesakes_folder(toy, edit):
    lt.mark(toy("a.npy"), ["Ana"], "out")
    restored = lt.Vault().backup("backup")
    lt.mark("a.npy", ["Ben <ben@x.org>"], "out")
    deliveries = Path("out/deliveries.csv")
    deliveries.write_text(edit(deliveries.read_text("utf-8")), "utf-8")
    with pytest.raises(lt.InputError, match=r"a.npy is not on record as a copy for Ben <other"):
        lt.mark(toy("b.npy", scene=1), ["Ben <other@x.org>"], "out", vault=restored)

"""No history of lists, renames, backups, exports, merges and erasures shows the wrong person."""

import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings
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
from leaktrace.vault.people import ERASED, WITHHELD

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
        # By vault, the files and viewers that it must be able to name.
        self.on_record = {self.vaults[0].path: set()}
        self.erased = {}  # By vault, the entries and viewers that it must never name again.
        self.withheld = {}  # By export, the files and viewers that it must not name.
        self.traced = {}  # By vault, the files whose holders it has named.
        self.maybe_nameless = set()
        self.viewers = {}
        self.last_list = None

    def teardown(self):
        for vault in self.vaults + self.exports:
            self.check(vault)
        shutil.rmtree(self.folder)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    @initialize(who=WHO, columns=COLUMNS, colleague=st.booleans())
    def begin(self, who, columns, colleague):
        self.send(0, WORKS[0], who, columns, shared_folder=False)
        if colleague:
            self.back_up(0)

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

    @precondition(lambda self: len(self.vaults) > 1)
    @rule(
        work=st.sampled_from(WORKS), who=WHO, columns=COLUMNS, sent=ANY, erase_first=st.booleans()
    )
    def both_send_and_one_erases(self, work, who, columns, sent, erase_first):
        """The same new people get an identifier in each vault."""
        for vault in 0, 1:
            self.send(vault, work, who, columns, shared_folder=False)
        if erase_first:
            self.erase(0, -1 - sent)
        self.merge(0, 1)

    def deliver(self, vault, copy, entry, readers):
        """The whole folder goes out, with whatever earlier runs left in it."""
        for path in copy.path.parent.iterdir():
            reader, entries = self.sent.setdefault(path.read_bytes(), (readers[entry], set()))
            assert reader is readers[entry], "two people hold one copy"
            entries.add(entry)
        self.on_record.setdefault(vault.path, set()).add(copy.path.read_bytes())
        assert entry not in self.erased.get(vault.path, ()), "an erased name came back"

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
    @rule(vault=ANY, all_names=st.booleans())
    def export(self, vault, all_names):
        source = pick(self.vaults, vault)
        export = source.export(source.works(), self.new_folder(), all_names=all_names)
        self.exports.append(self.inherit(source, export))
        if not all_names:
            self.withheld[export.path] = {
                each
                for each in self.on_record[export.path]
                if each not in self.sent or self.sent[each][0] not in self.traced[export.path]
            }

    def inherit(self, source, copy):
        for facts in self.on_record, self.erased, self.traced:
            facts.setdefault(copy.path, set()).update(facts.get(source.path, ()))
        return copy

    def pick_sent(self, vault, number):
        """One of the files that a vault has on record, if it has any."""
        files = [each for each in self.sent if each in self.on_record[vault.path]]
        return [pick(files, number)] if files else []

    @rule(vault=ANY, sent=ANY)
    def trace(self, vault, sent):
        vault = pick(self.vaults, vault)
        for content in self.pick_sent(vault, sent):
            self.check_file(vault, content)
            self.traced.setdefault(vault.path, set()).add(self.sent[content][0])

    @rule(vault=ANY, sent=ANY)
    def erase(self, vault, sent):
        vault = pick(self.vaults, vault)
        hashes = [sha256(content).hexdigest() for content in self.pick_sent(vault, sent)]
        for owner in (each for each in vault.owners(hashes).values() if each.name != ERASED):
            vault.erase(owner.identifier.hex()[:10])
            entry = Recipient(owner.name, owner.email, owner.id)
            self.erased.setdefault(vault.path, set()).add(entry)

    @rule(vault=ANY, viewer=ANY)
    def erase_a_viewer(self, vault, viewer):
        vault = pick(self.vaults, vault)
        if known := sorted(each for each in self.on_record[vault.path] if isinstance(each, str)):
            viewer = pick(known, viewer)
            vault.erase(next(h.reference for h in vault.person(viewer) if h.is_viewer))
            self.erased.setdefault(vault.path, set()).add(viewer)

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
            if source.is_export:
                viewers = {each for each in self.on_record[source.path] if isinstance(each, str)}
                self.on_record[into.path] |= viewers
                # An export may bring a viewer whose id it lacks.
                self.maybe_nameless |= viewers & self.withheld.get(source.path, set())
                self.maybe_nameless |= viewers & self.erased[source.path]
            else:
                self.inherit(source, into)
            again = into.merge(source)
            assert not any([again.works, again.people, again.traces, again.erased])

    def check(self, vault):
        assert vault.verify() == []
        for content in self.sent:
            self.check_file(vault, content)
        known, leak = self.on_record[vault.path], self.folder / "leak.npy"
        for codeword, viewer in self.viewers.items() if vault.viewers(vault.work("match")) else ():
            np.save(leak, np.frombuffer(codeword, np.uint8))
            (found,) = lt.decode_files(leak, work="match", vault=vault, threads=1)
            names = [each.recipient.name for each in found.accused]
            if viewer in self.erased.get(vault.path, ()):
                assert names == [ERASED]
            elif viewer in self.withheld.get(vault.path, ()):
                assert names == [WITHHELD]
            elif not (viewer in self.maybe_nameless and names == [WITHHELD]):
                assert names == [viewer] * (viewer in known)

    def check_file(self, vault, content):
        (reader, entries), leak = self.sent[content], self.folder / "leak.npy"
        leak.write_bytes(content)
        shown = [each.recipient for each in lt.trace(leak, vault=vault, threads=1).accused]
        assert len(shown) == 1 if content in self.on_record[vault.path] else len(shown) <= 1
        erased = [e for e in self.erased.get(vault.path, ()) if isinstance(e, Recipient)]
        for person in shown:
            if person.name == ERASED:
                assert any({e.name, e.email} & reader.listings - {None} for e in erased)
                continue
            assert Recipient(person.name, person.email, person.id) not in erased
            if content in self.withheld.get(vault.path, ()):
                assert (person.name, person.email, person.id) == (WITHHELD, None, None)
            elif not (person.name == WITHHELD and vault.path in self.withheld):
                names = {re.sub(" <.*>", "", name) for name in person.name.split(" or ")}
                assert names <= {entry.name for entry in entries}
                assert {person.email, person.id, *person.former_names} <= reader.listings | {None}


def test_no_history_shows_anyone_else(toy, monkeypatch):
    for scene, name in enumerate(WORKS):
        toy(name, scene)
    # Neither bears on who is who, and they would take most of the time.
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr("leaktrace.workflow.mark.marking.colluders_withstood", lambda *_: 1)
    # Shrinking a history would take minutes.
    steps = settings(stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(Histories, settings=steps)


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

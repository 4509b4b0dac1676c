import pytest
from hypothesis import given
from hypothesis import strategies as st

import leaktrace as lt
from leaktrace.vault import Recipient
from leaktrace.vault.folder_names import folder_name


@pytest.fixture
def vault(tmp_path):
    return lt.Vault.create(tmp_path / "vault")


def same_person(vault, first, second, **options):
    (one,), (other,) = vault.enrol([first]), vault.enrol([second], **options)
    return one.identifier == other.identifier


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (Recipient("Zoë  Lee"), Recipient(" Zoe\u0308 Lee"), True),
        (Recipient("ana"), Recipient("Ana"), False),
        (Recipient("Ana"), Recipient("Ana", "a@x.org"), False),
        (Recipient("Ana", "a@x.org"), Recipient("Ana"), False),
        (Recipient("Ana", "a@x.org"), Recipient("Ana", "b@x.org"), False),
        (Recipient("Ana", "a@x.org"), Recipient("ANA", "A@X.org"), True),
        (Recipient(email="desk@x.org"), Recipient("Ana", "desk@x.org"), False),
        (Recipient("Ana", "desk@x.org"), Recipient(email="desk@x.org"), False),
        (Recipient(email="desk@x.org"), Recipient("Ana", "desk@x.org", "7"), False),
        (Recipient("", "desk@x.org", "7"), Recipient("Ana", "desk@x.org", "7"), False),
        (Recipient(email="desk@x.org"), Recipient(email="Desk@x.org"), True),
        (Recipient("Ana", id="1"), Recipient(email="ben@x.org", id="1"), False),
        (Recipient(id="1"), Recipient("Ben", id="1"), False),
        (Recipient("Ana", id="7"), Recipient("Ana", "a@x.org", "7"), False),
        (Recipient("Ana", id="7"), Recipient("ANA", id="7"), True),
        (Recipient("Ana", "a@x.org"), Recipient("Ana", "a@x.org", "7"), True),
        (Recipient("Ana", "desk@x.org"), Recipient("Ben", "desk@x.org", "7"), False),
        (Recipient("Ana", "desk@x.org", "7"), Recipient("Ben", "desk@x.org", "8"), False),
        (Recipient("Ana", id="7"), Recipient(id="7"), False),
        (Recipient("Ana", id="7"), Recipient("Ana", id="8"), False),
    ],
)
def test_who_counts_as_one_person(vault, first, second, same):
    assert same_person(vault, first, second) == same


@pytest.mark.parametrize(
    ("first", "second", "renamed_is_enough"),
    [
        (Recipient("Ana", id="1"), Recipient("Ben", id="1"), False),
        (Recipient("Ana", id="1"), Recipient("Ana Silva", id="1"), False),
        (Recipient("Ana", "a@x.org", "1"), Recipient("Ben", "b@x.org", "1"), False),
        (Recipient("Ana", "a@x.org", "1"), Recipient("Ana", "b@x.org", "1"), True),
        (Recipient("Ana", "desk@x.org", "1"), Recipient("Ben", "desk@x.org", "1"), True),
        (Recipient("Ana", "desk@x.org"), Recipient("Ben", "desk@x.org"), True),
        (Recipient("Ana", "desk@x.org", "1"), Recipient("Ben", "desk@x.org"), True),
    ],
)
def test_a_clash_is_refused_until_it_is_declared_one_person(
    vault, first, second, renamed_is_enough
):
    with pytest.raises(lt.IdentityError, match=r"(id 1|desk@x.org) belongs to Ana"):
        same_person(vault, first, second, renamed=not renamed_is_enough)
    declared = {"renamed": True} if renamed_is_enough else {"same_person": ["1"]}
    assert same_person(vault, first, second, **declared)


def test_one_new_surname_does_not_excuse_a_mailbox_that_changed_hands(vault):
    vault.enrol([Recipient("Ana", "a@x.org"), Recipient("Ben", "desk@x.org")])
    later = [Recipient("Ana Silva", "a@x.org"), Recipient("Cai", "desk@x.org")]
    for renamed, expected in (False, later), (True, later[1:]):
        with pytest.raises(lt.IdentityError) as refusal:
            vault.enrol(later, renamed=renamed)
        assert [clash.entry for clash in refusal.value.clashes] == expected


def test_a_declaration_joins_an_address_to_a_name_and_must_mean_one_entry(vault):
    address, ana = Recipient(email="a@x.org"), Recipient("Ana", "a@x.org")
    with pytest.raises(lt.InputError, match="0 of the recipients"):
        same_person(vault, address, ana, same_person=["b@x.org"])
    assert same_person(vault, address, ana, same_person=["A@x.org"])


def test_every_name_that_held_a_codeword_is_kept(vault):
    vault.enrol([Recipient("Ana", "desk@x.org")])
    (person,) = vault.enrol([Recipient("Ben", "desk@x.org")], renamed=True)
    assert (person.name, person.former_names) == ("Ben", ("Ana",))


def test_one_list_cannot_give_one_person_two_entries(vault):
    with pytest.raises(lt.InputError, match="would get the same copy"):
        vault.enrol([Recipient("Ana", "a@x.org", "7"), Recipient("Ana", "a@x.org")])


def test_namesakes_get_folders_that_no_file_system_confuses(vault):
    wanted = ["Ana <a@x.org>", "Ana <b@x.org>", "ANA", "ana", "ana (2)", "a/b", "a?b", "李雷"]
    folders = [person.folder for person in vault.enrol([*map(Recipient.parse, wanted)])]
    assert folders == [
        *("Ana", "Ana (b@x.org)", "ANA (2)", "ana (3)", "ana (2) (2)"),
        *("a_b", "a_b (2)", "李雷"),
    ]


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("../x", "__x"),
        ("..", "_"),
        ("=1+1", "_1+1"),
        ("Nul.txt", "_Nul.txt"),
        ("deliveries.CSV", "_deliveries.CSV"),
        ("Constance O'Neil Jr.", "Constance O'Neil Jr"),
    ],
)
def test_awkward_names(name, folder):
    assert folder_name(name) == folder


@given(st.text(max_size=200) | st.text("./\\ -:\0é", max_size=6))
def test_any_name_gives_one_visible_folder(name):
    folder = folder_name(name)
    assert 0 < len(folder.encode()) <= 125
    assert not set(folder) & set('/\\:*?"<>|\0\n')
    assert folder[0] not in ".-="
    assert folder[-1] not in ". "

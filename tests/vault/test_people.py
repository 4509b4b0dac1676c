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
        (Recipient(email="a@x.org"), Recipient("Ana", "a@x.org"), True),
        (Recipient("Ana", "a@x.org"), Recipient(email="a@x.org"), True),
        (Recipient("Ana", id="7"), Recipient("Ana", "a@x.org", "7"), True),
        (Recipient("Ana", "a@x.org"), Recipient("Ana", "a@x.org", "7"), True),
        (Recipient("Ana", "desk@x.org"), Recipient("Ben", "desk@x.org", "7"), False),
        (Recipient("Ana", "desk@x.org", "7"), Recipient("Ben", "desk@x.org", "8"), False),
        (Recipient("Ana", id="7"), Recipient(id="7"), True),
        (Recipient("Ana", id="7"), Recipient("Ana", id="8"), False),
    ],
)
def test_who_counts_as_one_person(vault, first, second, same):
    assert same_person(vault, first, second) == same


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Recipient("Ana", id="1"), Recipient("Ben", id="1")),
        (Recipient("Ana", "a@x.org", "1"), Recipient("Ana", "b@x.org", "1")),
        (Recipient("Ana", "desk@x.org", "1"), Recipient("Ben", "desk@x.org", "1")),
        (Recipient("Ana", id="1"), Recipient(email="ben@x.org", id="1")),
        (Recipient(email="ana@x.org", id="1"), Recipient("Ben", id="1")),
        (Recipient(id="1"), Recipient("Ben", id="1")),
        (Recipient("Ana", "desk@x.org"), Recipient("Ben", "desk@x.org")),
        (Recipient("Ana", "desk@x.org", "1"), Recipient("Ben", "desk@x.org")),
    ],
)
def test_a_reused_id_or_email_is_refused_unless_declared_a_renaming(vault, first, second):
    with pytest.raises(lt.InputError, match=r"(id 1|desk@x.org) belongs to .* --renamed"):
        same_person(vault, first, second)
    assert same_person(vault, first, second, renamed=True)


def test_every_name_that_held_a_codeword_is_kept(vault):
    vault.enrol([Recipient("Ana", "desk@x.org")])
    (person,) = vault.enrol([Recipient("Ben", "desk@x.org")], renamed=True)
    assert (person.name, person.former_names) == ("Ben", ("Ana",))


def test_one_list_cannot_give_one_person_two_entries(vault):
    with pytest.raises(lt.InputError, match="would get the same copy"):
        vault.enrol([Recipient("Ana", "a@x.org", "7"), Recipient("Ben", "a@x.org")])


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

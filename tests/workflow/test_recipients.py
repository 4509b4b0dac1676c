import pytest

import leaktrace as lt
from leaktrace.workflow.recipient_lists import read_recipients
from leaktrace.workflow.recipients import as_recipients

ANA_AND_BEN = [lt.Recipient("Ana Silva", "ana@x.org"), lt.Recipient("Ben Öst", "ben@x.org")]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "list.csv").write_text(text, encoding="utf-8")
        return read_recipients(tmp_path / "list.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Recipients\n\nOutlet;Name;E-mail\nPost;Ana Silva;ANA@x.org\n;;\nSun;Ben Öst;ben@x.org\n",
        "First name,Last name,Work address\nAna,Silva,ana@x.org\nBen,Öst,ben@x.org\n",
        "Name;Vorname;E-Mail-Adresse\nSilva;Ana;ana@x.org\nÖst;Ben;ben@x.org\n",
        "Ana Silva,ana@x.org\nBen Öst,ben@x.org\n",
        "```csv\nname,email\nAna Silva,ana@x.org\nBen Öst,ben@x.org\n```\n",
        "recipient\nAna Silva <ana@x.org>\nBen Öst <ben@x.org>\n",
        "name,email\nAna Silva,ana@x.org\nname,email\nBen Öst,ben@x.org\nAna Silva,ana@x.org\n",
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == ANA_AND_BEN


def test_ids_and_emails_tell_namesakes_apart(read):
    assert [each.id for each in read("Employee ID,name\n007,Ana\n7,Ana\n")] == ["007", "7"]
    assert len(read("name,email\nAna,a@x.org\nAna,b@x.org\nAna,\n")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\nAna\nBen\nAna\n", "line 4: Ana cannot be told from Ana on line 2"),
        ("name,email\nAna,desk@x.org\nBen,desk@x.org\n", "line 3: .* cannot be told"),
        ("name,email\nAna,n/a\n", "line 2: 'n/a' is not one email"),
        ("name,id\nSilva, Ana,7\n", "line 2: it has more cells"),
        ("name,outlet\n,Post\n", "line 2: a recipient needs"),
        ("Guests\nAna\n", "line 1: put a row of headings"),
        ("name,email\n", "lists no recipients"),
        ("", "lists no recipients"),
    ],
)
def test_doubtful_lists_are_refused(read, text, message):
    with pytest.raises(lt.InputError, match=message):
        read(text)


@pytest.mark.parametrize("given", ["Ana", [], ["Ana", "Ana"], [" "], [7], ["x" * 501]])
def test_doubtful_arguments_are_refused(given):
    with pytest.raises(lt.InputError):
        as_recipients(given)

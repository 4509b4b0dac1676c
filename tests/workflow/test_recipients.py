import pytest

import leaktrace as lt
from leaktrace.cli.options import listed_recipients
from leaktrace.workflow.recipient_lists import read_recipients
from leaktrace.workflow.recipients import as_recipients

ANA_AND_BEN = [lt.Recipient("Ana Silva", "ana@x.org"), lt.Recipient("Ben Öst", "ben@x.org")]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "list.csv").write_text(text, encoding="utf-8")
        return read_recipients(tmp_path / "list.csv", **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Recipients\n\nOutlet;Name;E-mail\nPost;Ana Silva;ANA@x.org\n;;\nSun;Ben Öst;ben@x.org\n",
        "First name,Last name,Work address\nAna,Silva,ana@x.org\nBen,Öst,ben@x.org\n",
        "Name;Vorname;E-Mail-Adresse\nSilva;Ana;ana@x.org\nÖst;Ben;ben@x.org\n",
        "Ana Silva,ana@x.org\nBen Öst,ben@x.org\n",
        "```csv\nname,email\nAna Silva,ana@x.org\nBen Öst,ben@x.org\n```\n",
        "name,email\n----,-----\nAna Silva,ana@x.org\nBen Öst,ben@x.org\n",
        "recipient\nAna Silva <ana@x.org>\nBen Öst <ben@x.org>\n",
        "name,email\nAna Silva,ana@x.org\nname,email\nBen Öst,ben@x.org\nAna Silva,ana@x.org\n",
    ],
)
def test_lists_as_people_save_them(read, text):
    assert read(text) == ANA_AND_BEN


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Ana,a@x.org\nBen,b@x.org\nContact,desk@x.org\nCai,c@x.org\n", "Ana|Ben|Contact|Cai"),
        ("Name,n@x.org\nAna,a@x.org\n", "Name|Ana"),
        ("name\nContact\nAna\nNaam\n", "Contact|Ana|Naam"),
        ("name,outlet\nContact,Mail\nAna,Post\n", "Contact|Ana"),
        ("contact,outlet\nContact,Post\nAna,Post\n", "Contact|Ana"),
        ("Names\nname\nAna\n", "Ana"),
        ("name,id\nAna,7\n\ufeffFull Name,ID\nBen,8\n", "Ana|Ben"),
        ("name,email\nAna,a@x.org\nTotal,press@x.org\n", "Ana|Total"),
        ("name,id\nAna,17\nTotal,52\n", "Ana|Total"),
        ("outlet,name\nPost,Ana\nTotal,Ben\n", "Ana|Ben"),
        ("name\nSum\nTotal Film\nCount\n", "Sum|Total Film|Count"),
    ],
)
def test_people_are_not_headings_or_totals(read, text, names):
    assert [each.name for each in read(text, notify=pytest.fail)] == names.split("|")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("name,email,seats\nAna,a@x.org,2\nBen,b@x.org,1\nTotal,,3\n", 4),
        ("name,email\nAna,a@x.org\nBen,b@x.org\nGrand total:,2\n", 4),
        ("name,seats\nAna,2\nPost Total,2\nBen,1\n", 3),
        ("name;seats\nAna;2\nBen;1\nSumme;3\n", 4),
        ("name,seats\nAna,2\nBen,1\nSum,3\n", 4),
        ("name,seats\nAna,2\nBen,1\n,3\n", 4),
        ("name,id\nAna,4\nBen,5\nTotal,9\n", 4),
        ("id,name\n4,Ana\n5,Ben\nTOTAL,2\n", 4),
        ("outlet,name\nPost,Ana\nSun,Ben\nTotal,\n", 4),
        ("name\nAna\nBen\n\n2 recipients\n", 5),
        ("name\nAna\nBen\nExported on 3 May\n", 4),
        ("Ana,a@x.org\nBen,b@x.org\nTotal,2\n", 3),
        ("name\nAna\nName\nBen\n", 3),
        ("Cai\nname,email\nAna,a@x.org\nBen,b@x.org\n", 1),
        ("Prepared by:,cai@x.org\nname,email\nAna,a@x.org\nBen,b@x.org\n", 1),
    ],
)
def test_a_row_that_is_left_out_is_told(read, text, line):
    with pytest.warns(UserWarning, match=f"line {line}: .* gets no copy") as caught:
        assert [each.name for each in read(text)] == ["Ana", "Ben"]
    assert len(caught) == 1


def test_the_command_line_prints_notices(tmp_path, capsys):
    (tmp_path / "list.csv").write_bytes("name\nJosé Núñez\nTotal\n".encode("cp1252"))
    listed = listed_recipients(["Ana"], [tmp_path / "list.csv"], "cp1252")
    assert listed == ["Ana", lt.Recipient("José Núñez")]
    assert "line 3: 'Total' is taken for a total" in capsys.readouterr().err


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
        ("Ana,ana@x.org\nname,email\nBen,ben@x.org\n", "line 1: .* looks like a recipient"),
        ("Ana <ana@x.org>\n\nname\nBen\n", "line 1: .* looks like a recipient"),
        ("Ana\nContact\nCai\n", "line 1: 'Ana' looks like a recipient"),
        ("Ana\nBen\nName\nZoë\n", "line 1: 'Ana' looks like a recipient"),
        ("Ana,1\nname,id\nBen,2\n", "line 1: .* looks like a recipient"),
        ("Contact,17\nAna,18\n", "line 1: put a row of headings"),
        ("Guest,Address\nAna,ana@x.org\n", "line 1: put a row of headings"),
        ("name,id\nAna,7\nid,name\n8,Ben\n", "line 3: .* second row of headings"),
        ("id\n1.23457E+17\n1.23457E+17\n", "line 2: a spreadsheet has rounded"),
        ("id\n1234567890123450\n1234567890123450\n", "rounded 1234567890123450"),
        ("id,name\n#N/A,Ana\n", "line 2: #N/A is a spreadsheet's error"),
        ("name,email\nTotal,\n", "lists no recipients"),
        ("name,email\n", "lists no recipients"),
        ("", "lists no recipients"),
    ],
)
def test_doubtful_lists_are_refused(read, text, message):
    with pytest.raises(lt.InputError, match=message):
        read(text, notify=print)


@pytest.mark.parametrize("given", ["Ana", [], ["Ana", "Ana"], [" "], [7], ["x" * 501]])
def test_doubtful_arguments_are_refused(given):
    with pytest.raises(lt.InputError):
        as_recipients(given)

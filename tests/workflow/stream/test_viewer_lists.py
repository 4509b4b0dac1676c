from pathlib import Path

import pytest

import leaktrace as lt


def read(text, **options):
    Path("viewers.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return lt.stream.read_viewers("viewers.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "007\nAna  2\nana  2",
        "\ufeffViewer\r\n007\r\n\r\nAna  2\r\nana  2\r\n007\r\n",
        "Viewer\n\nplan;User_ID;email\ngold;007;a\n;;\nfree;Ana  2\nplan;User_ID;email\n;ana  2",
        'id,viewer\n1,"007"\n2,Ana  2\n3,ana  2\n',
    ],
)
def test_ids_are_read_exactly(text):
    assert read(text, notify=print) == ["007", "Ana  2", "ana  2"]


@pytest.mark.parametrize("heading", ["", "id\n", "Account ID\n", "Account number\n"])
@pytest.mark.parametrize(
    "ids",
    [
        ["88123", "10442", "7"],
        ["1001", "1002", "1003"],
        ["1234567890123450000", "1234567890123456789"],
        ["ana", "ben.ost", "Cai", "xX_dee_Xx"],
        ["ana@example.org", "ben@example.org"],
        ["+4477009001", "+4477009002"],
        ["MZ4f", "BM77", "ID3a"],
    ],
)
def test_real_ids_are_accepted(heading, ids):
    assert read(heading + "\n".join(ids), notify=pytest.fail) == ids


def test_the_operator_may_say_that_they_are_ids():
    assert read("viewer\n2\n1\n") == read("id\n2\n1\n", column="id") == ["2", "1"]
    assert read("viewer\nAna Silva\n") == ["Ana Silva"]
    assert read("user,plan\nuser,gold\n", column="user") == ["user"]


@pytest.mark.parametrize(
    "text",
    [
        "viewer\na7\n\ufeffviewer\nb8\n",
        "viewer,seats\na7,1\nb8,2\nTotal,3\n",
        "viewer\n------\na7\nb8\n",
        "Details,Values\nuser id,plan\na7,gold\nb8,free\n",
        "a7\nb8\n(2 rows)\n",
        "Spring audience\nviewer,plan\na7,gold\nb8,free\n",
    ],
)
def test_a_row_that_is_left_out_is_told(text):
    with pytest.warns(UserWarning, match="not for a viewer"):
        assert read(text) == ["a7", "b8"]


def test_an_id_never_rests_on_a_guessed_encoding():
    with pytest.warns(UserWarning, match="a guess"):
        assert read("viewer,town\na7,Orléans\n".encode("cp1252")) == ["a7"]
    content = "viewer\na7\nzoë\n".encode("cp1252")
    with pytest.raises(lt.InputError, match=r"line 3.*give its encoding"):
        read(content, notify=print)
    assert read(content, encoding="cp1252") == ["a7", "zoë"]


def test_options_settle_what_is_ambiguous():
    assert read("viewer\nana\n ana\nana \n", keep_spaces=True) == ["ana", " ana", "ana "]
    assert read("id,Login\n1,ana\n", column="login") == ["ana"]
    assert read("viewer\nuser\nid\n") == ["user", "id"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("viewer\nana\nana \n", "line 3.*`keep_spaces`"),
        ("ana\nuser\nben\n", "line 2.*a heading or an id"),
        ("1,ana\n2,ben\n", "line 1.*more cells"),
        ("viewer,plan\nana,gold\n,free\n", "line 3.*blank"),
        ("id,user id\n1,ana\n", "'id' or 'user id'.*`column`"),
        ("viewer\n1.23457E+11\n", "line 2.*rounded"),
        ("Full name\nJohn Smith\nAna Silva\nJohn Smith\n", "same name.*`column`"),
        ("customer\njohn smith\nana silva\n", "same name.*`column`"),
        ("Kunde\nAna\nBen\n", 'same name.*heading "viewer"'),
        ("山田\n田中\n", "same name"),
        ('user id\n"Silva, A."\n', "same name"),
        ("u1\nu2\nu3\nJo Smith\nJo Smith\n", "'Jo Smith' looks like a name"),
        ("id\n3\n1\n2\n", "row numbers"),
        ("id\n5\n1\n2\n4\n", "row numbers"),
        ("user id\n002\n000\n001\n", "row numbers"),
        ("\n".join(map(str, range(3000, 0, -1))), 'row numbers.*heading "viewer"'),
        ("login\nana\nben\n", "'login', may be a heading"),
        ("Kundennummer\n88123\n", "'Kundennummer', may be a heading"),
        ("abonné\nana@example.org\nben@example.org\n", "may be a heading"),
        ("Benutzer\nana\nben\n", "may be a heading"),
        ("Spring 2027\na7\nb8\n", "may be a heading"),
        ("a7,admin\nb8,user\nc9,admin\n", "line 2.*a heading or an id"),
        ("viewer,plan\na7,gold\nplan,viewer\ngold,b8\n", "line 3.*second row of headings"),
        ("viewer\n1234567890123450000\n1234567890123460000\n", "rounded"),
        ("88123,user\n10442,admin\n", "line 1.*a heading or an id"),
        ("viewer\n1.2345678901234568e+17\n", "line 2.*rounded"),
        ("viewer\n#N/A\n", "line 2.*error value"),
        ("viewer\n", "no viewers"),
        ("name,town\nJo Smith,Leeds\n", "same name.*`column`"),
        ("id,email\n1,ana@example.org\n2,ben@example.org\n", "row numbers.*`column`"),
        ("name,email\nAna,home@example.org\nBen,home@example.org\n", "line 3.*other details"),
    ],
)
def test_doubt_is_refused(text, message):
    with pytest.raises(lt.InputError, match=message):
        read(text)

from pathlib import Path

import pytest

import leaktrace as lt


def read(text, **options):
    Path("viewers.csv").write_bytes(text.encode())
    return lt.stream.read_viewers("viewers.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "007\nAna  B\nana  b",
        "\ufeffViewer\r\n007\r\n\r\nAna  B\r\nana  b\r\n007\r\n",
        "Viewer\n\nplan;User_ID;email\ngold;007;a\n;;\nfree;Ana  B\nplan;User_ID;email\n;ana  b",
        'id,viewer\n1,"007"\n2,Ana  B\n3,ana  b\n',
    ],
)
def test_ids_are_read_exactly(text):
    assert read(text) == ["007", "Ana  B", "ana  b"]


def test_options_settle_what_is_ambiguous():
    assert read("viewer\nana\n ana\nana \n", keep_spaces=True) == ["ana", " ana", "ana "]
    assert read("id,Login\n1,ana\n", column="login") == ["ana"]
    assert read("viewer\nuser\nid\n") == ["user", "id"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("viewer\nana\nana \n", "line 3.*--keep-spaces"),
        ("ana\nuser\nben\n", "line 2.*a heading or an id"),
        ("1,ana\n2,ben\n", "line 1.*more cells"),
        ("viewer,plan\nana,gold\n,free\n", "line 3.*blank"),
        ("id,user id\n1,ana\n", "'id' or 'user id'.*--column"),
        ("viewer\n1.23457E+11\n", "line 2.*rounded"),
        ("viewer\n", "no viewers"),
        ("name,town\nJo Smith,Leeds\n", "same name.*--column"),
        ("id,email\n1,ana@example.org\n2,ben@example.org\n", "row numbers.*--column"),
        ("name,email\nAna,home@example.org\nBen,home@example.org\n", "line 3.*other details"),
    ],
)
def test_doubt_is_refused(text, message):
    with pytest.raises(lt.InputError, match=message):
        read(text)

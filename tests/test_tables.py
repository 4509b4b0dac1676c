import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaktrace import InputError
from leaktrace.files.tables import read_table, write_table

ROWS = [("Núñez, José", "jose@example.org"), ("Zoë Müller", "zoe@example.org")]
BODY = "Núñez, José;jose@example.org\nZoë Müller;zoe@example.org\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("name", "email"), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'name,email\n"Núñez, José",jose@example.org\nZoë Müller , zoe@example.org',
        "name;email\n" + BODY,
        ("Name;E-Mail\n" + BODY).replace(";", "\t").encode("utf-16"),
        ("NAME;EMAIL\n" + BODY).replace("\n", "\r\n").encode("utf-8-sig"),
        ("name;email\n" + BODY).replace("\n", "\r"),
        "sep=|\n" + ("name;email\n" + BODY).replace(";", "|"),
        "Press list, spring, final;\n;\nname;email\n\n" + BODY + ";\n;\n",
        "Name\nname;email;\n" + BODY,
    ],
)
def test_saved_forms_give_the_same_rows(read, content):
    table = read(content)
    assert [row.cells for row in table.rows] == ROWS
    assert (table.column("name"), table.column("mail", "email"), table.column("id")) == (0, 1, None)


def test_line_numbers_count_titles_blanks_and_quoted_breaks(read):
    table = read('sep=,\nTitle\n\nname,email\n"two\nlines",a\n\nb,c\n')
    assert [table.header.line, *(row.line for row in table.rows)] == [4, 5, 8]


@pytest.mark.parametrize(
    ("content", "separator", "first"),
    [
        ("0,5;1,5\n-1;2,25\n", ";", ("0,5", "1,5")),
        ("0.5,1.5\n-1,2\n", ",", ("0.5", "1.5")),
        ("0.5\n-1\n", None, ("0.5",)),
        ("name\nSilva, Ana\nOkri, Ben\n", None, ("Silva, Ana",)),
    ],
)
def test_separator(read, content, separator, first):
    table = read(content)
    assert (table.separator, table.rows[0].cells) == (separator, first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('name,email\n"Ana,a\nBen,b\n', "line 2: check its quotation marks"),
        (b"PK\x03\x04\x00\x00\x81\x8d", "damaged workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither text nor an .xlsx workbook .*image/png"),
        (bytes.fromhex("d0cf11e0a1b11ae1"), "such as .xls, or has a password"),
        ("name,Name\na,b\n", "line 1: two columns"),
        ("name\n" * 300, "larger than the limit"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, max_bytes=1000).column("name")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Hélène", "cp1252"),  # The same bytes are "Hélčne" in Central Europe.
        ("Jiří Dvořák", "cp1250"),
        ("Иван Петров", "cp1251"),
        ("Ayşe Yılmaz", "cp1254"),
        ("山田太郎", "shift_jis"),
        ("山田太郎", "iso2022_jp"),
        ("王伟明", "gbk"),
    ],
)
def test_a_guessed_encoding_is_told_and_can_be_overridden(read, name, encoding):
    content, notices = f"name,email\n{name},ana@example.org\n".encode(encoding), []
    assert read(content, encoding=encoding, notify=notices.append).rows[0].cells[0] == name
    assert not notices
    table = read(content, notify=notices.append)
    assert table.rows[0].cells[0] == name
    assert f"read as {table.source.guessed_encoding}," in notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["Ana", "Zoë", "+ZeVnLIqe-", "~{ab~}", "山田"])
def test_unicode_is_no_guess(read, name, encoding):
    table = read(f"name,email\n{name},ana@example.org\n".encode(encoding), notify=pytest.fail)
    assert table.rows[0].cells[0] == name


def test_an_accent_far_down_a_file_is_seen(read):
    assert read("name\n" + ("x" * 400 + "\n") * 1000 + "Zoë\n").rows[-1].cells == ("Zoë",)


def test_a_byte_order_mark_is_no_part_of_the_first_cell(read):
    assert read("\ufeff7\n", encoding="utf-8").rows[0].cells == ("7",)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "not in the encoding utf-8"), ("klingon", "not an encoding"), ("hex", "not an enc")],
)
def test_a_wrong_encoding_is_refused(read, encoding, message):
    with pytest.raises(InputError, match=message):
        read("name\nZoë\n".encode("cp1252"), encoding=encoding)


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    file = io.StringIO(newline="")
    write_table(file, ["a"], [["=1+1", "-x", "@x", "+x", "plain", -1.5, None]])
    assert file.getvalue().splitlines()[1] == "'=1+1,'-x,'@x,'+x,plain,-1.5,"


cell = st.text("aé李,;\t\"'\n .", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cell, cell), max_size=5), st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("name", "email"), *rows])
    assert [row.cells for row in read_table(path, ("name", "email")).rows] == rows

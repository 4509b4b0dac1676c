"""Workbooks are written with XlsxWriter, which shares no code with the reader."""

import datetime
import zipfile

import numpy as np
import pytest
import xlsxwriter

import leaktrace as lt
from leaktrace.files.tables import read_table
from leaktrace.workflow.external.imported import read_code
from leaktrace.workflow.external.symbols import read_symbols

PEOPLE = [("name", "email"), ("Ana", "ana@example.org"), ("Ben Öst", "ben@example.org")]
ANA, BEN = (lt.Recipient(*row) for row in PEOPLE[1:])


@pytest.fixture
def save(tmp_path):
    def save(rows, edit=lambda book, sheet: None, name="list.xlsx", at=(0, 0)):
        with xlsxwriter.Workbook(tmp_path / name, {"default_date_format": "d-mmm"}) as book:
            sheet = book.add_worksheet("List")
            for n, row in enumerate(rows):
                sheet.write_row(at[0] + n, at[1], row)
            edit(book, sheet)
        return tmp_path / name

    return save


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


@pytest.mark.parametrize("name", ["list.xlsx", "list.csv", "list"])
@pytest.mark.parametrize("at", [(0, 0), (3, 2)])
def test_a_workbook_is_told_by_its_content(save, name, at):
    assert lt.read_recipients(save(PEOPLE, name=name, at=at), notify=pytest.fail) == [ANA, BEN]
    assert lt.read_recipients(save(PEOPLE[1:], name=name, at=at)) == [ANA, BEN]
    assert lt.stream.read_viewers(save([["a73"], [8812]], name=name, at=at)) == ["a73", "8812"]


def test_symbols_codes_and_biases(save):
    rows = [("position", "value"), (0, 1.125), (1, -25), (2, "=NA()"), (3, 1e-20)]
    path = save(rows, lambda _, sheet: sheet.write_formula(3, 1, "=NA()", None, "#N/A"))
    np.testing.assert_array_equal(
        read_symbols(path, np.full(4, 0.5)).soft, [1.125, -25, np.nan, 1e-20]
    )

    code = lt.Codebook.tardos(lt.Key.from_seed(1), users=2, length=64)
    bits = code.codewords([0, 1])
    biases = save([[bias] for bias in code.biases], name="biases.xlsx")
    for at in (0, 0), (2, 1):
        read, _ = read_code(save(bits.tolist(), at=at), biases)
        np.testing.assert_array_equal(read.codewords([0, 1]), bits)


def test_the_sheet_with_the_headings_is_read(save):
    def add(book, _, rows=(("Notes",), ("Send in May",))):
        sheet = book.add_worksheet("Other")
        for n, row in enumerate(rows):
            sheet.write_row(n, 0, row)
        return sheet

    with pytest.warns(UserWarning, match="only the sheet 'List' is read, and not 'Other'"):
        assert lt.read_recipients(save(PEOPLE, add)) == [ANA, BEN]
    with pytest.raises(lt.InputError, match="'List' or 'Other'"):
        lt.read_recipients(save(PEOPLE, lambda *made: add(*made, PEOPLE)))
    hidden = save(PEOPLE[:2], lambda *made: add(*made, PEOPLE).hide())
    assert lt.read_recipients(hidden) == [ANA]


def test_hidden_rows_get_no_copy_but_stay_in_other_tables(save):
    path = save(PEOPLE, lambda _, sheet: sheet.set_row(1, options={"hidden": True}))
    with pytest.warns(UserWarning, match="hidden or filtered out get no copy: 2"):
        assert lt.read_recipients(path) == [BEN]
    assert lt.stream.read_viewers(path) == [ANA.email, BEN.email]


def test_merged_cells(save):
    def merge(_, sheet):
        sheet.merge_range("A1:B1", "Press list 2027")
        sheet.merge_range("A3:A4", "Ana")

    path = save([(), PEOPLE[0], (None, "a@example.org"), (None, "b@example.org")], merge)
    assert [each.name for each in lt.read_recipients(path)] == ["Ana", "Ana"]
    assert len(lt.read_recipients(rewrite(path, b"A3:A4", b"A3:A1048576"))) == 2


def test_a_formula_is_read_by_its_saved_result(save):
    rows = [("viewer", "plan"), ('="a"&7', "gold"), ('="b"&8', "free")]
    with pytest.raises(lt.InputError, match="row 2: a formula's result is not saved"):
        lt.stream.read_viewers(save(rows))
    with pytest.raises(lt.InputError, match="row 2: a formula's result is not saved"):
        lt.stream.read_viewers(rewrite(save(rows), b"</f><v>0</v>", b"</f>"))
    path = save(rows[:2], lambda _, sheet: sheet.write_formula("A2", rows[1][0], None, "a7"))
    assert lt.stream.read_viewers(path) == ["a7"]
    assert lt.stream.read_viewers(save([("viewer", "plan"), ("a7", "=1+1")])) == ["a7"]


def with_id(save, value, shown_as):
    def write(book, sheet):
        sheet.write("A2", value, book.add_format({"num_format": shown_as}))

    return save([["id"]], write)


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [
        (88123, "General", "88123"),
        (88123, "#,##0.00", "88123"),
        (42, "00000", "00042"),
        ("007123", "@", "007123"),
        (999_999_999_999_999, "General", "999999999999999"),
        ("12345678901234567891", "@", "12345678901234567891"),
    ],
)
def test_ids_are_read_as_they_were_typed(save, value, shown_as, text):
    path = with_id(save, value, shown_as)
    assert lt.stream.read_viewers(path) == [lt.read_recipients(path)[0].id] == [text]


@pytest.mark.parametrize("read", [lt.read_recipients, lt.stream.read_viewers])
@pytest.mark.parametrize(
    ("value", "shown_as", "message"),
    [
        (1234567890123456, "0", "rounded"),
        (datetime.date(2027, 3, 1), "d-mmm", "stored as a date"),
        (1.1, "General", "stored as a fraction"),
        (42, '"EMP-"0000', "shown as"),
    ],
)
def test_ids_that_a_spreadsheet_altered_are_refused(save, read, value, shown_as, message):
    with pytest.raises(lt.InputError, match=f"sheet 'List', row 2: .*{message}"):
        read(with_id(save, value, shown_as))


def test_escaped_line_breaks(save):
    assert lt.read_recipients(save([["name"], ["Ana\r\nSilva"]]))[0].name == "Ana Silva"


def test_limits(save):
    path = rewrite(save(PEOPLE), b"<sheetData>", b"<sheetData>" + b" " * (2 << 20))
    with pytest.raises(lt.InputError, match="unpacks to more than the limit of 1 MB"):
        read_table(path, max_bytes=1 << 20)
    with pytest.raises(lt.InputError, match="limit of 20,000,000 cells"):
        read_table(save([[1]] * 1300, at=(0, 16_383)))


def test_other_archives_and_damage_are_named(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "list.ods", "w") as archive:
        archive.writestr("content.xml", "")
    with pytest.raises(lt.InputError, match=r"such as \.ods"):
        read_table(tmp_path / "list.ods")
    with pytest.raises(lt.InputError, match="damaged workbook"):
        read_table(rewrite(save(PEOPLE), b"</sheetData>", b""))
    with pytest.raises(lt.InputError, match="no visible sheet"):
        read_table(save([]))

from pathlib import Path

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.workflow.external.symbols import read_symbols

BIASES = np.full(5, 0.5)
SOFT = [1.5, -0.25, np.nan, 2, -1]


def read(content, biases=BIASES, **options):
    path = Path("symbols.csv" if isinstance(content, str) else "symbols.npy")
    path.write_text(content, "utf-8") if isinstance(content, str) else np.save(path, content)
    return read_symbols(path, biases, **options)


@pytest.mark.parametrize(
    "content",
    [
        "position,value\n0,1.5\n1,-0.25\n3,2\n4,-1\n",
        "Detector run, 3 May;\n;\nValue;Note;Position\n-1;;4\n1,5;ok;0\n\n−0,25;;1\n;;2\n2;;3\n",
        'position,value\n0,"1,5"\n1,"-0,25"\n2,#N/A\n3.0,2\n4,-1E0\n',
        "Detector run\n0,1.5\n1,-.25\n3,2\n4,-1\n",
        "0\t1,5\n1\t-0,25\n3\t2\n4\t-1\n",
        "1.5\n-0.25\nNaN\n\n2\n-1\n\n",
        "1.5\n-0.25\n\n2\n-1\n",
        "2027\nposition,value\n-,-\n0,1.5\n1,-0.25\n3,2\n4,-1\n",
        "soft\n1,5\n-0,25\nnan\n2\n-1\n",
        "1.5,-0.25,,2,-1\n",
        np.array(SOFT, np.float32),
        np.array([SOFT]),
        np.array([[4, -1], [0, 1.5], [1, -0.25], [3, 2]]),
    ],
)
def test_saved_forms_give_the_same_symbols(content):
    reading = read(content)
    np.testing.assert_array_equal(reading.soft, SOFT)
    assert reading.reliability is None


def test_a_total_is_left_out_and_told():
    with pytest.warns(UserWarning, match="line 6: 'Total, 2.25'"):
        reading = read("position,value\n0,1.5\n1,-0.25\n3,2\n4,-1\nTotal,2.25\n")
    np.testing.assert_array_equal(reading.soft, SOFT)


def test_an_array_is_told_by_its_content():
    np.save("symbols.npy", SOFT)
    path = Path("symbols.npy").rename("symbols.dat")
    np.testing.assert_array_equal(read_symbols(path, BIASES).soft, SOFT)


def test_repeats_are_averaged_by_reliability():
    reading = read("position,value,reliability\n0,4,1\n0,-4,3\n1,2,0\n2,1,2\n")
    np.testing.assert_array_equal(reading.soft, [-2, np.nan, 1, np.nan, np.nan])
    np.testing.assert_array_equal(reading.reliability, [4, 0, 2, 0, 0])


def test_hard_bits_are_recognised_before_repeats_are_combined():
    reading = read("segment,variant\n0,B\n0,A\n1,A\n2,B\n2,B\n")
    np.testing.assert_array_equal(reading.soft[:3], [0, -1, 1])


def test_probabilities_must_be_declared():
    text = "position,value\n0,0.5\n1,0.8\n"
    with pytest.raises(lt.InputError, match="may be probabilities"):
        read(text)
    assert read(text, values="probabilities").soft[:2] == pytest.approx([0, np.log(4)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("position,value\n0,1\n7,-1\n", "line 3: a position must be .* 0 to 4, not 7"),
        ("position,value\n0.5,1\n", "line 2: a position"),
        ("position,value\n,1\n", "line 2: .* not nothing"),
        ("position,value\n1,1\n5,-1\n", "line 3: .* count from 1"),
        ("position,value\n0,1\n1,high\n", "line 3: 'high' is not a plain number"),
        ("position,value\n0,1e999\n", "line 2"),
        ("position,value\n0,1,5\n", "line 2: .* decimal comma"),
        ("position;value\n0;987\n1;-1,234\n", "line 3: .* thousands"),
        ("position;value\n0;1.5\n1;-2,5\n", "line 3: .* decimal mark"),
        ("0,5\n0,25\n0,75\n0,5\n0,1\n", "decimal commas"),
        ("0,1,5\n1,-2,25\n", "decimal commas"),
        ("position,value,reliability\n0,2,-1\n", "line 2: .* reliability"),
        ("1\n-1\n", "2 values, but the code has 5"),
        ("0,1\nposition,value\n1,-1\n", "line 1: .* above the headings"),
        ("position,value\n", "no numbers"),
        ("position,value\n0,\n", "only gaps"),
        (np.zeros((2, 5)), r"shape \(2, 5\)"),
        (np.array([[0, 1], [9, 1]]), "row 1: a position"),
    ],
)
def test_doubtful_files_are_refused(content, message):
    with pytest.raises(lt.InputError, match=message):
        read(content)


def test_counting_from_one_is_noticed_even_with_a_gap_at_the_end():
    code = lt.Codebook.tardos(lt.Key.from_seed(1), users=1, length=512)
    rows = np.column_stack([np.arange(512), code.codewords([0])[0]])[3:500]
    assert np.isfinite(read(rows, code.biases).soft).sum() == 497
    with pytest.raises(lt.InputError, match="count from 1"):
        read(rows + np.array([1, 0]), code.biases)

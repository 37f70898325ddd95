import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from swiftcluster.formats.cleaning.numbers import Shapes
from swiftcluster.formats.cleaning.vectors import vectors


def column(*cells):
    return "x;who\n" + "".join(f"{cell};a\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["239.554", "205.917"], [239.554, 205.917]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "0,250"], [1.234, 0.25]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\xa0234,5", "1 000", "2'000"], [1234.5, 1000, 2000]),
        (["$1,200.50", "-$3", "$-4", "($5)", "$(6)", "7-"], [1200.5, -3, -4, -5, -6, -7]),
        (["12,5 €", "EUR 3", "4"], [12.5, 3, 4]),
        (["R$ 4", "R$1"], [4, 1]),
        (["\N{MINUS SIGN}2 kr", "3 kr."], [-2, 3]),
        (["15%", " 2.5 % ", "+1e-3", ".5", "5."], [15, 2.5, 0.001, 0.5, 5]),
        (["\uff11\uff12\uff0e\uff15", "2"], [12.5, 2]),
        (["1,5E+3", "2"], [1500, 2]),
        ([" $-   ", "$ -", "$1,200.50", " -   "], [0, 0, 1200.5, np.nan]),
        (["-   €", "\N{EN DASH}\xa0kr", "CHF -", "1.200,5 €"], [0, 0, 0, 1200.5]),
    ],
)
def test_spellings(read, cells, numbers):
    assert_array_equal(read(column(*cells)).values.ravel(), numbers)


def test_missing_values_are_not_strays(read):
    missing = ["#N/A", "", " ", "NA", "n/a", "NULL", "None", "nan", "-", "?", "#DIV/0!", "\\N"]
    reading = read(column(*missing, 1, 2))
    assert_array_equal(reading.values.ravel(), [np.nan] * len(missing) + [1, 2])
    assert not reading.notes


def test_a_few_words_are_reported_and_the_column_kept(read):
    reading = read(column(*range(0, 5000, 2), "about 7", "12 apples", "1-2"))
    assert np.isnan(reading.values).sum() == 3
    assert "'x' has 3 cells with text" in reading.notes
    assert "'about 7' in row 2501" in reading.notes


def test_one_column_settles_another(read):
    assert_array_equal(read("a;b\n1.200;0,5\n3.400;2\n").values, [[1200, 0.5], [3400, 2]])
    assert_array_equal(read("a;b\n1,200;0.5\n3,400;2\n").values, [[1200, 0.5], [3400, 2]])
    assert_array_equal(read("a;b\n1.25;0,5\n3.400;2\n").values, [[1.25, 0.5], [3.4, 2]])
    assert_array_equal(read('a,b\n"1,200",5\n300,2\n').values, [[1200, 5], [300, 2]])


@pytest.mark.parametrize("cells", [["1,234", "17"], ["1.5", "2,5"]])
def test_doubt_names_the_column_and_the_option(read, cells):
    with pytest.raises(ValueError, match=r"column 'x' .* --decimal"):
        read(column(*cells))


@pytest.mark.parametrize("cells", [["$5", "¥700", "3"], ["12%", "0.15", "0"], ["5%", "£5"]])
def test_mixed_units_are_refused(read, cells):
    with pytest.raises(ValueError, match=r"column 'x' has both .* one unit"):
        read(column(*cells))


def test_the_option_settles_it(read):
    assert read(column("1,234", "17"), decimal=",").values[0] == 1.234
    assert read(column("1,234", "17"), decimal=".").values[0] == 1234


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1),
    st.sampled_from([".,", ",.", ",\N{NARROW NO-BREAK SPACE}", ".'"]),
    st.sampled_from(["{}", "€{}", " {} %"]),
    st.integers(0, 9),
)
def test_a_formatted_number_reads_back_exactly(numbers, marks, frame, places):
    cells = [
        frame.format(f"{each:,.{places}f}".translate(str.maketrans(".,", marks)))
        for each in numbers
    ]
    found = Shapes(pa.chunked_array([["skipped", *cells]])[1:]).numbers(marks[0])
    assert found.values.tolist() == [float(f"{each:.{places}f}") for each in numbers]


def test_vectors_may_be_missing_but_not_uneven():
    assert_array_equal(vectors(pa.chunked_array([[[1, 2], None]])), [[1, 2], [np.nan, np.nan]])
    with pytest.raises(ValueError, match="2 numbers in row 1 but 1 in row 2"):
        vectors(pa.chunked_array([[[1, 2], [3]]]))

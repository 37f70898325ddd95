import pytest

SPEND = [478, 1941, 586, 1975, 33, 720, 1204, 95, 640, 2210, 18, 300]
ROWS = [f"P{row},{20 + 7 * row % 40},{spend}" for row, spend in enumerate(SPEND)]
TOTAL, NORTH, SOUTH = sum(SPEND), sum(SPEND[:5]), sum(SPEND[5:])
SECTIONS = [*ROWS[:5], f"North Total,,{NORTH}", *ROWS[5:], f"Subtotal,,{SOUTH}"]


@pytest.mark.parametrize(
    ("lines", "totals"),
    [
        ([*ROWS, f"Total,,{TOTAL}", ",,", "Exported by admin,,"], [12]),
        ([*ROWS, f"TOTAL:,,{TOTAL + 1}", f"Average,38.5,{TOTAL / 12:.0f}"], [12, 13]),
        ([*SECTIONS, f"Grand Total,,{TOTAL}"], [5, 13, 14]),
        (SECTIONS, [5, 13]),
        ([f"Total,,{TOTAL}", *ROWS], [0]),
        ([*ROWS, f"Total (12 customers),38.5,{TOTAL}"], [12]),
        ([*ROWS, f",,{TOTAL}"], [12]),
        ([*ROWS, f"Yhteensä,,{TOTAL}"], [12]),
        (["Total Wine,31,900", *ROWS, f"Total,,{TOTAL + 900}"], [13]),
        ([*ROWS, "Total Wine,31,900"], []),
        ([*ROWS, f"Whale,52,{TOTAL}"], []),
        (["a,1,1", "b,1,1", "c,2,2"], []),
    ],
)
def test_only_rows_that_add_up_others_are_totals(read, lines, totals):
    assert read("\n".join(["name,age,spend", *lines])).first.totals == totals

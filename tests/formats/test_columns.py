import pytest

DISTINCT = [412, 97, 230, 555, 18, 74, 301, 5]
REPEATED = [3, 1, 3, 2, 1, 2, 3, 1]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *[(name, REPEATED, "identifier") for name in ("ID", "CustomerID", "user_id", "Zip code")],
        *[(name, DISTINCT, "identifier") for name in ("CUSTOMERID", "Order No.", "Unnamed: 0", "")],
        *[(name, DISTINCT, None) for name in ("paid", "Body mass index", "Number of visits")],
        *[(name, REPEATED, "identifier") for name in ("PLZ", "ZIP5", "Post Code", "SKU")],
        ("x", [4920369261 + 7919 * each for each in REPEATED], "identifier"),
        ("revenue", [4920369000 + 7000 * each for each in DISTINCT], None),
        ("northing", [4920369 + each for each in DISTINCT], None),
        *[(name, [20_000 + n for n in DISTINCT], "identifier") for name in ("Tel", "Kundennummer")],
        ("Invoice", DISTINCT, None),
        ("signup", [20200100 + 10_101 * each for each in REPEATED], "dates"),
        ("people", [20200100 + each for each in DISTINCT], None),
        ("child number", REPEATED, None),
        ("pipe ID", [0.5 * each for each in DISTINCT], None),
        ("agent", [f"{each:03}" for each in DISTINCT], "identifier"),
        ("n", range(1, 9), "row counter"),
        ("x", [7] * 8, "constant"),
        ("x", [""] * 8, "empty"),
        ("x", ["2024-01-31"] * 8, "dates"),
        ("x", ["31.01.2024"] * 8, "dates"),
        ("order date", [45000 + each for each in DISTINCT], "dates"),
        ("x", list("abcdefg1"), "text"),
        ("x", [1, 5, 2, 8, "A7", "B2", "C9", "D1"], "numbers mixed with text, as in row 5"),
        ("x", [1, 5, 2, 8, 3, "unknown", "unknown", "unknown"], None),
    ],
)
def test_a_column_is_left_out_only_for_a_reason(read, name, cells, reason):
    lines = [f"{name},size\n"] + [f"{cell},{row * row}\n" for row, cell in enumerate(cells)]
    assert list(read("".join(lines)).choice.left_out.values()) == [reason] * bool(reason)


def test_the_columns_of_an_earlier_run_are_left_out(read):
    content = "x,group,distance,group_2,distance_2\n1,0,0.5,1,0.2\n7,1,0.1,0,0.4\n"
    assert read(content).choice.used == ["x"]
    assert read(content, wishes={"columns": ["distance"]}).choice.used == ["distance"]
    assert read("x,group,distance\n1,a,5\n7,b,9\n").choice.used == ["x", "distance"]


def test_wishes_override_the_defaults(read):
    content = 'id,"cost, net",kind,size,size\n1,5,a,2,9\n2,7,b,4,3\n'
    assert read(content).choice.used == ["cost, net", "size", "size_2"]
    choice = read(content, wishes={"columns": ["ID,cost, net", "3"]}).choice
    assert (choice.used, choice.categorical) == (["id", "cost, net", "kind"], ["kind"])
    choice = read(content, wishes={"exclude": ["size_2"], "categorical": ["size"]}).choice
    assert (choice.used, choice.categorical) == (["cost, net", "size"], ["size"])
    with pytest.raises(ValueError, match="both"):
        read(content, wishes={"columns": ["id"], "exclude": ["id"]})

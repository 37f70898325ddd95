import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swiftcluster import ClusterModel, StopRule

pytestmark = pytest.mark.usefixtures("customers")
CUSTOMERS = ("customers.csv", "-k", 3)


def written(path="out.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_summary_states_the_defaults_then_the_groups(shell):
    top, headline, *_, traits = shell.ok("fit", *CUSTOMERS).stdout.split("\n\n")
    assert "Used 2 columns: age, income." in top
    assert "CustomerID (identifier); region (text)" in top
    assert "standardised" in top
    assert headline.startswith("60 rows in 3 groups, explaining 99.")
    assert "1  high income" in traits
    assert "2  very high age" in traits


def test_figures_and_distances_equal_a_recomputation(shell, customers):
    found = shell.fit(*CUSTOMERS, "-o", "out.csv")
    groups = np.array([int(row["group"]) for row in written()])
    assert groups.tolist() == [0] * 30 + [1] * 20 + [2] * 10
    means = np.array([customers[groups == group].mean(0) for group in range(3)])
    distances = np.linalg.norm((customers - means[groups]) / customers.std(0), axis=1)
    assert (found["rows"], found["columns"], found["sizes"]) == (
        60,
        ["age", "income"],
        [30, 20, 10],
    )
    np.testing.assert_allclose(found["means"], means)
    np.testing.assert_allclose([float(row["distance"]) for row in written()], distances)
    assert found["inertia"] == pytest.approx(np.square(distances).sum())


@pytest.mark.parametrize("rule", ["av", "forgy", "random_partitions"])
def test_bare_numbers_give_what_the_library_gives(shell, rule):
    values = np.random.default_rng(1).normal(size=(400, 3)) * [1, 10, 100]
    np.save("bare.npy", values)
    np.savetxt("bare.csv", values, delimiter=",")
    pq.write_table(pa.table({"id": range(400), "vector": list(values)}), "bare.parquet")
    rules = [StopRule.iterations(4), StopRule.distance_change(0.001)]
    model = ClusterModel(
        values, 7, initialization_rule=rule, stopping_rules=rules, refinement="off"
    )
    expected = model.run(5)
    options = "--seed", 5, "--init", rule, "--max-iterations", 4, "--min-change", 0.001
    for name in "bare.npy", "bare.csv", "bare.parquet":
        found = shell.fit(name, "-k", 7, *options, "--refinement", "off")
        assert (found["scale"], found["iterations"]) == ("none", expected.iterations)
        np.testing.assert_allclose(found["means"], expected.means)


def test_diagnostics_stay_off_standard_output(shell):
    result = shell.ok("fit", *CUSTOMERS, "--diagnostics", "--json")
    assert "Iter." in result.stderr
    assert json.loads(result.stdout)["groups"] == 3


def test_a_pipe_carries_only_the_table(shell):
    result = shell.ok("fit", "-", "-k", 3, "-o", "-", stdin=Path("customers.csv").read_bytes())
    assert len(result.stdout.splitlines()) == 61
    assert "60 rows in 3 groups" in result.stderr


def test_rows_with_gaps_are_measured_and_empty_ones_keep_their_place(shell):
    with Path("customers.csv").open("a") as file:
        file.write("61,south,NA,\n62,south,#N/A,90000\n")
    found = shell.fit(*CUSTOMERS, "-o", "out.csv")
    assert (found["rows"], found["ungrouped_rows"], found["sizes"]) == (62, 1, [30, 21, 10])
    assert [row["group"] for row in written()[-2:]] == ["", "1"]
    assert "'age' in row 61 has no value" in shell.error("fit", *CUSTOMERS, "--missing", "error")


def test_a_named_text_column_is_one_hot(shell):
    found = shell.fit("customers.csv", "-k", 2, "--columns", "region")
    assert found["columns"] == ["region=north", "region=south"]
    assert sorted(found["means"]) == [[0, 1], [1, 0]]


def test_weights_count_rows_and_are_not_clustered(shell):
    Path("w.csv").write_text("x,n\n0,3\n4,1\n100,2\n")
    found = shell.fit("w.csv", "-k", 2, "--weights", "n")
    assert (found["columns"], found["means"]) == (["x"], [[1], [100]])
    Path("w.csv").write_text("x,n\n0,3\n4,-1\n100,2\n")
    assert "'-1' in row 2" in shell.error("fit", "w.csv", "-k", 2, "--weights", "n")


def test_cosine_groups_by_direction(shell):
    Path("v.csv").write_text("1,0.1\n90,0.5\n50,0.2\n0.1,1\n0.5,80\n0,0\n")
    found = shell.fit("v.csv", "-k", 2, "--metric", "cosine")
    assert (found["sizes"], found["ungrouped_rows"]) == ([3, 2], 1)


def test_under_size_limits_the_distance_is_to_the_rows_own_group(shell):
    found = shell.fit(*CUSTOMERS, "--min-size", 20, "--max-size", 20, "-o", "out.csv")
    assert found["sizes"] == [20, 20, 20]
    assert sum(float(row["distance"]) ** 2 for row in written()) == pytest.approx(found["inertia"])


@pytest.mark.parametrize("option", ["--init", "--fixed-centers"])
def test_centres_from_a_file_set_the_order(shell, option):
    Path("centres.csv").write_text("income,age\n40000,70\n20000,25\n90000,45\n")
    assert shell.fit(*CUSTOMERS, option, "centres.csv")["sizes"] == [10, 30, 20]


def test_auto_finds_the_number_of_groups(shell):
    found = shell.fit("customers.csv", "-k", "auto", "--max-groups", 6, "--report", "r.html")
    assert found["sizes"] == [30, 20, 10]
    assert [score["groups"] for score in found["choice"]["scores"]] == [2, 3, 4, 5, 6]
    assert 'id="choice"' in Path("r.html").read_text("utf-8")


def test_auto_keeps_fixed_centres(shell):
    Path("centres.csv").write_text("income,age\n40000,70\n20000,25\n90000,45\n")
    found = shell.fit("customers.csv", "-k", "auto", "--fixed-centers", "centres.csv")
    assert found["sizes"] == [10, 30, 20]


def test_names_cannot_drive_the_terminal(shell):
    Path("odd.csv").write_text("a\x1b[2Jb,c\x9b1m,t\x07\n1,5,x\n9,2,y\n4,4,z\n", "utf-8")
    shown = shell.ok("fit", "odd.csv", "-k", 2).stdout
    shown += shell.error("fit", "odd.csv", "-k", 2, "--columns", "nope")
    assert r"a\x1b[2Jb" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "is empty"),
        ("\n\n", [], "is empty"),
        ("a,b\n", [], "a header but no rows"),
        ("a,b\nx,y\nz,w\n", [], "no numeric column"),
        ("a,b\n" + "1,2\n" * 100 + "1,2,3\n", [], "line 102 has 3 fields"),
        ("age,b\n1,2\n5,3\n", ["--columns", "agee"], "no column 'agee' (did you mean 'age'?)"),
        ("a,b\n1,2\n5,3\n", ["-k", 3], "2 rows, too few for 3 groups"),
        ("a,b\n1,2\n5,3\n", ["--min-size", 1, "--weights", "b"], "--min-size or --max-size cannot"),
        ("a,b\n1,2\n5,inf\n", [], "'b' has 'inf' in row 2"),
        ("a,b\n1,2\n5,3\n", ["--report", "absent/r.html"], "cannot write absent/r.html"),
        ("a,b\n1,2\n5,3\n", ["--model", "./in.csv"], "is an input"),
        ("a,b\n1,2\n5,3\n", ["--report", "out.csv"], "two outputs"),
        ("a,b\n1,2\n5,3\n", ["-o", "out.doc"], "which format"),
        ("a,b\n1,x\n5,y\n", ["-o", "out.npy"], "only numbers"),
        ("a,b\n1,2\n5,3\n", ["absent.csv"], "cannot read absent.csv"),
        ("a,b\n1,2\n5,3\n", ["customers.csv"], "differ in the columns"),
    ],
)
def test_a_failure_names_its_cause_and_loses_nothing(shell, content, options, cause):
    Path("in.csv").write_text(content)
    Path("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    message = shell.error("fit", "in.csv", "-k", 2, "-o", "out.csv", *options)
    assert cause in message
    assert len(message.splitlines()) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_infinity_in_an_array_is_placed_like_any_cell(shell):
    np.save("in.npy", [[1, 2], [3, 4], [5, np.inf]])
    assert "'column2' in row 3 is infinite" in shell.error("fit", "in.npy", "-k", 2)


def test_an_input_is_not_overwritten_through_a_link(shell):
    Path("link.csv").symlink_to("customers.csv")
    assert "is an input" in shell.error("fit", *CUSTOMERS, "-o", "link.csv")


def test_every_real_table_needs_only_k(shell, real_data):
    for path in [*(real_data / "tables").iterdir(), real_data / "peony" / "test_image_data.csv"]:
        found = shell.fit(path, "-k", 4)
        records = [line for line in path.read_bytes().splitlines() if line.strip()]
        assert sum(found["sizes"]) == len(records) - (path.parent.name == "tables")
        assert not {"ID", "CustomerID", "CensusId"} & set(found["columns"])


def test_penguins_and_mall_customers(shell, real_data):
    measurements = "bill_length_mm,bill_depth_mm,flipper_length_mm,body_mass_g"
    found = shell.fit(real_data / "tables/penguins.csv", "-k", 3, "--columns", measurements)
    assert (found["sizes"], found["ungrouped_rows"]) == ([132, 123, 87], 2)
    assert round(found["variance_explained"], 3) == 0.723
    found = shell.fit(real_data / "tables/Mall_Customers.csv", "-k", 5, "--exclude", "Age")
    assert found["sizes"] == [81, 39, 35, 23, 22]


def test_a_line_of_separators_keeps_its_place_and_changes_no_group(shell):
    clean = shell.fit(*CUSTOMERS)
    with Path("customers.csv").open("a") as file:
        file.write(",,,\n")
    found = shell.fit(*CUSTOMERS, "-o", "out.csv")
    assert all(found[key] == clean[key] for key in ("sizes", "means", "left_out"))
    assert "1 row without a group, having nothing to measure (row 61)." in found["notes"]
    assert set(written()[60].values()) == {""}


@pytest.mark.parametrize("options", [[], ["--categorical", "region"], ["--weights", "age"]])
@pytest.mark.parametrize("incomes", [[9e15], [8e7, 9e7, 8.5e7]])
def test_outliers_with_a_group_are_named_and_hide_no_trait(shell, incomes, options):
    assert not shell.fit(*CUSTOMERS, *options)["notes"]
    lines = Path("customers.csv").read_text().splitlines()
    lines += [f"{61 + at},north,40,{income}" for at, income in enumerate(incomes)]
    Path("wild.csv").write_text("\n".join(lines))
    found = shell.fit("wild.csv", "-k", 2, *options, "--scale", "none")
    (note,) = found["notes"]
    assert f"Group 1 is just {len(incomes)} outlying row" in note
    assert "row 61). That takes up 1 of the 2 groups" in note
    assert found["traits"][0] == "near the average in every column"
    if not options:
        assert "high income" in shell.fit("wild.csv", "-k", 4)["traits"][1]


def test_streamed_rows_are_described_alike_beside_an_outlier(shell, customers):
    np.save("wild.npy", np.vstack([np.tile(customers, (3000, 1)), [40, 1e12]]))
    whole = shell.fit("wild.npy", "-k", 4)
    streamed = shell.fit("wild.npy", "-k", 4, "--memory-limit", "8MB")
    assert "row 180001" in whole["notes"][0]
    assert "high column2" in whole["traits"][1]
    assert (streamed["notes"], streamed["traits"]) == (whole["notes"], whole["traits"])


@pytest.mark.parametrize("groups", [2, 20, 150])
def test_the_summary_stays_short(shell, groups):
    cells = np.random.default_rng(0).normal(size=(300, 120)).astype(str)
    cells[np.arange(120) + 20, np.arange(120)] = "unknown"
    lines = [[f"measurement {place}" for place in range(120)], *cells]
    Path("wide.csv").write_text("\n".join(map(",".join, lines)))
    shown = shell.ok("fit", "wide.csv", "-k", groups, "--refinement", "off").stdout.splitlines()
    assert len(shown) < 120
    assert "--json has every group and column" in shown[-1]

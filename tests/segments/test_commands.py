import json
import re
import shlex
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

NAMES = ["=Usual", 'Gone, "quiet"', "Best"]
NAMED = "-k", 3, "--names", '=Usual,"Gone, ""quiet""",Best'


@pytest.fixture
def months(shell, shoppers):
    for seed, name in enumerate(["oct.csv", "nov.csv"]):
        shoppers(seed).to_csv(name, index=False)


def test_long_tails_are_tamed_by_default(shell, months):
    found = shell.fit("oct.csv", "-k", 3)
    assert (found["scale"], found["long_tailed"]) == ("auto", ["orders", "spend"])
    assert "long tail: orders, spend" in " ".join(
        shell.ok("fit", "oct.csv", "-k", 3).stdout.split()
    )
    assert shell.fit("oct.csv", "-k", 3, "--scale", "standard")["long_tailed"] == []


@pytest.mark.parametrize("name", ["penguins", "Mall_Customers"])
def test_tables_without_long_tails_are_unchanged(shell, real_data, name):
    words = real_data / "tables" / f"{name}.csv", "-k", 4
    assert shell.fit(*words)["means"] == shell.fit(*words, "--scale", "standard")["means"]


def test_names_reach_every_output(shell, months, shoppers):
    shell.ok(
        "fit",
        "oct.csv",
        *NAMED,
        "--model",
        "m.model",
        "-o",
        "o.xlsx",
        "--stability",
        "--profile",
        "country",
    )
    rows, summary = pd.read_excel("o.xlsx", None, engine="openpyxl").values()
    assert rows["name"].tolist() == [NAMES[group] for group in rows["group"]]
    assert summary["name"].tolist() == NAMES
    assert summary["median spend"].tolist() == pytest.approx(
        rows.groupby("group").spend.median().tolist()
    )
    assert {"verdict", "commonest country", "what sets it apart"} <= set(summary)
    shoppers(0).to_json("in.jsonl", orient="records", lines=True)
    for output, read in (
        ("o.parquet", pd.read_parquet),
        ("o.jsonl", lambda p: pd.read_json(p, lines=True)),
    ):
        shell.ok("predict", "m.model", "in.jsonl", "-o", output)
        assert read(output)["name"].tolist() == rows["name"].tolist()
    shell.ok("predict", "m.model", "oct.csv", "-o", "o.csv")
    assert set(pd.read_csv("o.csv")["name"]) == {"'=Usual", *NAMES[1:]}
    assert shell.fit("o.csv", "-k", 3)["columns"] == ["days", "orders", "spend"]
    assert "2 names" in shell.error("fit", "oct.csv", "-k", 3, "--names", "a,b")


def test_next_month(shell, months):
    shell.ok("fit", "oct.csv", *NAMED, "--exclude", "days", "--model", "oct.model")
    refit = shell.fit("nov.csv", "--init", "oct.model", "--model", "nov.model", "-o", "o.csv")
    assert (refit["names"], refit["columns"]) == (NAMES, ["orders", "spend"])
    moves = json.loads(shell.ok("compare", "oct.model", "nov.model", "nov.csv", "--json").stdout)[
        "moves"
    ]
    assert np.sum(moves, 0).tolist() == refit["sizes"]
    assert np.trace(moves) > 1400
    assert "leave --scale out" in shell.error(
        "fit", "nov.csv", "--init", "oct.model", "--scale", "none"
    )
    later, base = pd.read_csv("nov.csv"), sqlite3.connect(":memory:")
    later.to_sql("shoppers", base)
    scored = pd.read_sql(shell.ok("sql", "nov.model", "--table", "shoppers").stdout, base)
    base.close()
    assert scored["group"].equals(pd.read_csv("o.csv")["group"])
    assert "Column" not in shell.ok("predict", "oct.model", "nov.csv").stderr
    later.assign(spend=later.spend / 100).to_csv("cents.csv")
    assert "Column 'spend' is about" in shell.ok("predict", "oct.model", "cents.csv").stderr


def test_stability_rules_and_profile_are_told(shell, months):
    words = "oct.csv", "-k", 3, "--stability", "--rules", "--profile", "Country"
    found = shell.fit(*words)
    assert found["stability"]["verdicts"] == ["stable"] * 3
    assert found["rules"]["agreement"] > 0.94
    assert found["profile"]["commonest"]["country"][0][0][0] == "Spain"
    assert "Every group comes back" in shell.ok("fit", *words).stdout
    np.save("cloud.npy", np.random.default_rng(0).normal(size=(300, 3)))
    assert (
        "How stable each number"
        in shell.ok("fit", "cloud.npy", "-k", "auto", "--max-groups", 4).stdout
    )


@pytest.fixture
def survey(shell):
    random, words = np.random.default_rng(0), np.array(["Disagree", "Neutral", "Agree"])
    numbers = pd.DataFrame(random.integers(1, 4, (200, 3)), columns=["q1", "q2", "q3"])
    table = numbers.apply(lambda column: words[column - 1]).assign(
        n=range(1, 201),
        region=random.choice(["north", "south"], 200),
        age=random.integers(18, 80, 200),
    )
    table.loc[3, "age"], table.loc[4, "q1"], table.loc[5, "region"] = 99, "99", "west"
    table.to_csv("in.csv", index=False)
    return table


def test_a_survey(shell, survey):
    assert shell.ok("fit", "in.csv", "-k", 2).stdout.startswith("Most columns were left out")
    words = "--ordered", "disagree, neutral, agree", "--missing-values", "99,-1"
    found = shell.fit("in.csv", "-k", 2, *words, "--model", "m.model", "--report", "r.html")
    assert found["columns"] == ["q1", "q2", "q3", "age"]
    assert found["overall_means"][3] == pytest.approx(survey.age.drop(3).mean())
    assert "1 cell of age" in " ".join(found["notes"])
    assert (
        json.loads(shell.ok("predict", "m.model", "in.csv", "--json").stdout)["sizes"]
        == found["sizes"]
    )
    assert shell.fit("in.csv", "--init", "m.model")["sizes"] == found["sizes"]
    assert "agree (" in Path("r.html").read_text("utf-8")


def test_by_fits_each_value_on_its_own(shell, survey):
    found = shell.fit("in.csv", "-k", 3, "--by", "Region", "-o", "o.xlsx")
    rows, summary = pd.read_excel("o.xlsx", None, engine="openpyxl").values()
    assert [fit["value"] for fit in found["fits"]] == ["north", "south"]
    assert (found["ungrouped_rows"], len(summary)) == (1, 6)
    assert "No groups in west" in " ".join(found["notes"])
    for fit in found["fits"]:
        own = rows[rows.region == fit["value"]]
        assert own.groupby("group").age.mean().tolist() == pytest.approx(np.ravel(fit["means"]))
        assert np.square(own.distance).sum() == pytest.approx(fit["inertia"])
    assert "region south" in shell.ok("fit", "in.csv", "-k", 3, "--by", "region").stdout
    assert "--model" in shell.error("fit", "in.csv", "-k", 3, "--by", "region", "--model", "m")


def test_columns_that_look_like_codes_are_pointed_out(shell):
    random = np.random.default_rng(0)
    spans = {"Channel": (1, 3), "store type": (10, 30), "k": (1, 5), "children": (0, 4)}
    spans |= {"q1": (1, 4), "q2": (1, 4), "q3": (1, 4), "visits per month": (0, 9)}
    pd.DataFrame({name: random.integers(*span, 200) for name, span in spans.items()}).to_csv(
        "in.csv"
    )
    (note,) = shell.fit("in.csv", "-k", 2)["notes"]
    assert "in 'Channel', 'store type', 'k' look like codes" in note


def test_the_manuals_commands_run(shell, shoppers, survey):
    Path("in.csv").rename("survey.csv")
    for seed, month in enumerate(["october", "november"]):
        shoppers(seed).to_csv(f"{month}.csv", index=False)
    page = (Path(__file__).parents[2] / "docs" / "segments.md").read_text("utf-8")
    lines = re.findall(r"^swiftcluster (\w.*)", page, re.MULTILINE)
    assert len(lines) == 7
    for line in lines:
        shell.ok(*shlex.split(line))

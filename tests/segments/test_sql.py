import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from swiftcluster import ClusterModel
from swiftcluster.explain.sql import DIALECTS

COLUMNS = ['a"; DROP TABLE t; --', "it's [x]", "select", "línea\n%s {0} ?"]
WORDS = ["O'Brien'); --", 'say "hi"', "back\\slash", "two  spaces", "Ünï\tcode", "/* 100% */"]
TABLE = 'my "table"; --'


def scored(result, table, **options):
    """The query's rows from each database."""
    with duckdb.connect() as duck:
        duck.register(TABLE, pa.Table.from_pandas(table, preserve_index=False))
        yield duck.execute(result.to_sql(TABLE, "duckdb", **options)).df()
    lite = sqlite3.connect(":memory:")
    table.to_sql(TABLE, lite, index=False)
    yield pd.read_sql(result.to_sql(TABLE, **options), lite)
    lite.close()


def hostile(seed, gaps):
    random, rows = np.random.default_rng(seed), 400
    values = [
        random.lognormal(0, 2, rows) * random.choice([-1, 0, 1, 1, 1], rows),
        random.integers(-5, 5, rows),
        random.normal(1, 2, rows),
        random.choice(WORDS, rows),
    ]
    table = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    return table.mask(random.random(table.shape) < gaps)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("scale", ["none", "standard", "auto"])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_it_gives_the_groups_of_predict(metric, scale, gaps):
    options = {"metric": metric, "scale": scale, "missing": "ignore" if gaps else "error"}
    result = ClusterModel(hostile(0, gaps), 5, categorical=COLUMNS[3], **options).run(0)
    table = hostile(1, gaps).assign(other=1)
    table.iloc[:3, 3] = ["unseen", ' SAY  "HI" ', "o'brien'); --"]
    expected = result.predict(table)
    assert (expected < 0).any() == bool(gaps)
    for rows in scored(result, table):
        assert list(rows) == [*table, "group"]
        assert rows["group"].tolist() == expected.tolist()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_is_one_select_in_which_names_stay_text(dialect):
    result = ClusterModel(
        hostile(0, 0.1), 3, categorical=COLUMNS[3], scale="auto", missing="ignore"
    ).run(0)
    query = result.named(WORDS[:3]).to_sql("sales.t", dialect, name_column="`name`")
    (parsed,) = sqlglot.parse(query, dialect)
    assert isinstance(parsed, exp.Select)
    assert {column.name for column in parsed.find_all(exp.Column)} == {"*", *COLUMNS}
    assert set(WORDS[:3]) <= {literal.name for literal in parsed.find_all(exp.Literal)}
    assert (parsed.find(exp.Table).db, parsed.selects[-1].alias) == ("sales", "`name`")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["a\\", "a\\`, 1 AS `b", "__SQLGLOT__LB__", "nul\0"])
def test_a_name_is_written_exactly_or_refused(dialect, name):
    result = ClusterModel({name: [0, 1, 9]}, 2).run(0)
    try:
        found = {
            c.name
            for c in sqlglot.parse_one(result.to_sql("t", dialect), dialect).find_all(exp.Column)
        }
    except ValueError as error:
        found = {"*", name} if "cannot be written" in str(error) else None
    assert found == {"*", name}


def test_answers_codes_ties_and_names():
    table = pd.DataFrame(
        {
            "q": ["Low", "High", "high", "Mid", "n/k", None],
            "x": [0, 4, 99, 2, 4, 99],
            "code": [1, 1, 2, None, 99, None],
            "flag": [True, False, False, True, False, None],
        }
    )
    options = {
        "ordered": ["Low", "Mid", "High"],
        "missing_values": [99, "n/k"],
        "missing": "ignore",
    }
    result = ClusterModel(table, 3, categorical=["code", "flag"], **options).run(0).named(WORDS[:3])
    for rows in scored(result, table, column="g", name_column="n"):
        assert rows["g"].tolist() == result.group_ids.tolist()
        assert rows["n"][:5].tolist() == [WORDS[group] for group in result.group_ids[:5]]
    tied = ClusterModel({"x": [0, 2, 2]}, 2).run(0)
    for rows in scored(tied, pd.DataFrame({"x": [1.0, None]})):
        assert rows["group"].tolist() == [tied.predict([1])[0], -1]


@pytest.mark.parametrize(("columns", "groups"), [(1100, 2), (1, 140), (2, 1)])
def test_many_columns_or_groups(columns, groups):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, columns))).add_prefix("c")
    result = ClusterModel(table, groups, refinement="off").run(0)
    for rows in scored(result, table):
        assert rows["group"].tolist() == result.group_ids.tolist()


def test_what_has_no_query_is_refused(result):
    with pytest.raises(ValueError, match="named columns"):
        ClusterModel(np.eye(3), 2).run(0).to_sql("t")
    with pytest.raises(ValueError, match="choose sqlite"):
        result.to_sql("t", "excel")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite3.connect(":memory:").executescript(f"CREATE TABLE t (x); {result.to_sql('t')}")

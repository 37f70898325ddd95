"""The `sql` and `compare` commands, which work on saved models."""

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from swiftcluster.cli.options import reading_options

if TYPE_CHECKING:
    from swiftcluster import Clustering
    from swiftcluster.formats.batch import ReadOptions


def load_clustering(path: str, threads: int | None = None) -> "Clustering":
    from swiftcluster import Clustering, load

    if not isinstance(model := load(path, threads=threads), Clustering):
        raise ValueError(f"{path} holds a quantizer, which has codes and no groups")
    return model


def earlier_model(start: str | None) -> "Clustering | None":
    """The model that `fit --init` names, if it names one."""
    if start is None or not ("." in start or Path(start).is_file()):
        return None
    from swiftcluster.model_file import is_model

    return load_clustering(start) if is_model(start) else None


@click.command(short_help="Write a saved model as a SQL query.")
@click.argument("model")
@click.option("--table", metavar="NAME", required=True, help="Such as sales.customers.")
@click.option(
    "--dialect",
    metavar="NAME",
    default="sqlite",
    help="sqlite (the default), duckdb, postgres, bigquery, snowflake or spark.",
)
@click.option("--column", metavar="NAME", default="group", help="What to call the group.")
@click.option("--name-column", metavar="NAME", help="Add the group's name too, as this column.")
@click.option("--balanced", is_flag=True, help="Keep the balance of a fit with limits.")
def sql(model: str, table: str, dialect: str, **options: Any) -> None:
    """Print one SELECT that gives each row of a table its group in a MODEL."""
    from swiftcluster.wording import printable

    query = load_clustering(model).to_sql(table, dialect.lower(), **options)
    if sys.stdout.isatty():
        query = "\n".join(map(printable, query.split("\n")))
    click.echo(query, color=True)  # Or click would take escape codes out of the names.


@click.command(short_help="Show who moves from one model's groups to another's.")
@click.argument("old", metavar="OLD.model")
@click.argument("new", metavar="NEW.model")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one object in place of the tables.")
@reading_options
def compare(
    old: str,
    new: str,
    files: tuple[str, ...],
    as_json: bool,
    reading: "ReadOptions",
    threads: int | None,
    memory_limit: str | None,
    scratch: str | None,
) -> None:
    """Group a table's rows by two models, and count those that go from each group to each."""
    from swiftcluster.data.table import Table
    from swiftcluster.explain.findings import as_plain
    from swiftcluster.formats.files import find_files
    from swiftcluster.sources.budget import budget_of
    from swiftcluster.wording import printable

    earlier, later = (load_clustering(path, threads) for path in (old, new))
    found = earlier.compare(
        later, Table(find_files(files), budget_of(memory_limit, scratch), reading)
    )
    for note in found.notes:
        click.echo(printable(note), err=True)
    if as_json:
        names = "moves", "matches", "moved", "columns", "center_shifts", "notes"
        click.echo(json.dumps(as_plain({name: getattr(found, name) for name in names})))
    else:
        click.echo(found.to_text(shutil.get_terminal_size((100, 24)).columns))

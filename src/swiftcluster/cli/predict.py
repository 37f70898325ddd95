"""The `predict` command."""

import json
import sys
from typing import TYPE_CHECKING

import click

from swiftcluster.cli.options import groups_only_option, reading_options
from swiftcluster.formats.names import STANDARD_STREAM

if TYPE_CHECKING:
    from swiftcluster.formats.batch import ReadOptions


@click.command(short_help="Put new rows in the groups of a saved model.")
@click.argument("model")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE", help="By default, CSV on standard output.")
@groups_only_option
@click.option("--json", "as_json", is_flag=True, help="Print the numbers of rows in each group.")
@click.option("--balanced", is_flag=True, help="Keep the balance of a fit with limits.")
@reading_options
def predict(
    model: str,
    files: tuple[str, ...],
    output: str | None,
    groups_only: bool,
    as_json: bool,
    balanced: bool,
    reading: "ReadOptions",
    threads: int | None,
    memory_limit: str | None,
    scratch: str | None,
) -> None:
    """Put new rows in the groups of a MODEL that `fit --model` saved.

    Columns are matched by name, and prepared as they were in the fit. A quantizer gives codes.
    """
    from swiftcluster import Clustering, load
    from swiftcluster.cli import outputs
    from swiftcluster.cli.places import naming_rows
    from swiftcluster.cli.progress import Progress
    from swiftcluster.data.table import Table
    from swiftcluster.explain.display import group_labels
    from swiftcluster.explain.prediction import Prediction
    from swiftcluster.explain.sheet import group_columns
    from swiftcluster.formats.files import find_files
    from swiftcluster.formats.writing import output_format
    from swiftcluster.sources.budget import budget_of
    from swiftcluster.wording import counted, listed, printable

    if as_json and output == STANDARD_STREAM:
        raise click.UsageError("only one of -o and --json can go to standard output; name a file")
    if output is None and not as_json:
        output = STANDARD_STREAM
    form = None if output is None else output_format(output, groups_only)
    budget, found = budget_of(memory_limit, scratch), find_files(files)
    if not isinstance(clustering := load(model, threads=threads), Clustering):
        from swiftcluster.cli.quantizing import write_codes

        return write_codes(clustering, model, found, budget, reading, output, groups_only, as_json)
    with (
        outputs.drafts([output], [model, *(file.path for file in found)]) as drafts,
        Progress(not (output == STANDARD_STREAM and sys.stdout.isatty())) as progress,
    ):
        progress.show("Finding each row's group")
        table = Table(found, budget, reading)
        outputs.check_form(table, form)
        prediction = Prediction(table, clustering, balanced)
        with naming_rows(prediction.outline):
            if output and form:
                form = form.with_names(clustering.names)._replace(
                    summary=lambda: group_columns(prediction.sizes, clustering.names)
                )
                for done in outputs.write_rows(table, prediction, output, form, drafts, clustering):
                    progress.show(f"Writing: {counted(done, 'row')}")
            else:
                prediction.finished()
    rows, sizes, notes = prediction.outline.count, prediction.sizes.tolist(), prediction.notes
    ungrouped = rows - sum(sizes)
    if as_json:
        figures = {"rows": rows, "sizes": sizes, "ungrouped_rows": ungrouped, "notes": notes}
        drifted = prediction.drift.drifted
        click.echo(json.dumps(figures | {"names": clustering.names, "drifted": drifted}))
    labels = group_labels(clustering.names, len(sizes))
    shares = listed(
        [f"{size:,} in group {label}" for label, size in zip(labels, sizes, strict=True)], 20
    )
    without = f"; {ungrouped:,} without a group" * bool(ungrouped)
    for line in *notes, f"{counted(rows, 'row')}: {shares}{without}.":
        click.echo(printable(line), err=True)

"""The `fit` command."""

import csv
import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from swiftcluster.cli.options import groups_only_option, reading_options
from swiftcluster.cli.segments import earlier_model
from swiftcluster.formats.names import STANDARD_STREAM

if TYPE_CHECKING:
    from swiftcluster.formats.batch import ReadOptions

_RULES = ("av", "forgy", "random_partitions")
_NOT_WITH_BY = "names", "profile", "rules", "stability", "checkpoint", "scheduler", "workers"
_CODEBOOK = 256  # The default -k of a quantizer.
_COUNT, _WEIGHT = click.IntRange(min=1), click.FloatRange(min=0)


def _groups(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        if earlier := earlier_model(context.params.get("init")):
            return len(earlier.sizes)
        if not (context.params.get("parts") or context.params.get("levels")):
            raise click.MissingParameter(ctx=context, param=option)
        return _CODEBOOK
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise click.BadParameter(f"{text!r} is neither a whole number from 1 up, nor auto")
    return int(text)


def _start(context: click.Context, option: click.Parameter, text: str) -> str:
    if (rule := text.lower().replace("-", "_")) in _RULES:
        return rule
    if "." not in text and not Path(text).is_file():
        raise click.BadParameter(f"give one of {', '.join(_RULES)}, a model, or a file of centres")
    return text


def _words(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> list[list[str]]:
    """Each list, split at its commas. A word that has one goes in double quotes."""
    try:
        return [
            [word.strip() for word in line] for line in csv.reader(texts, skipinitialspace=True)
        ]
    except csv.Error:
        raise click.BadParameter("give words with commas between, on one line") from None


@click.command(short_help="Find the groups in a table, and say how they differ.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("-k", "--groups", metavar="N|auto", callback=_groups, help="How many groups.")
@click.option("-o", "--output", metavar="FILE", help="Write the rows with group and distance.")
@groups_only_option
@click.option("--report", metavar="FILE.html", help="Write a report with charts.")
@click.option(
    "--report-columns", metavar="A,B", multiple=True, help="Show these too in the report's rows."
)
@click.option("--model", metavar="FILE", help="Save the groups, for predict.")
@click.option("--json", "as_json", is_flag=True, help="Print one object in place of the summary.")
@click.option(
    "--names", metavar="A,B,C", multiple=True, callback=_words, help="Of the groups, in order."
)
@click.option(
    "--profile", metavar="A,B", multiple=True, help="Describe the groups by these columns."
)
@click.option("--rules", is_flag=True, help="Print a few thresholds that describe each group.")
@click.option("--stability", is_flag=True, help="Check each group by 100 refits on resampled rows.")
@click.option("--by", metavar="COLUMN", help="Find separate groups for each of its values.")
@click.option("--columns", metavar="A,B", multiple=True, help="Use just these; text is one-hot.")
@click.option("--exclude", metavar="A,B", multiple=True, help="Leave these columns out.")
@click.option("--categorical", metavar="A,B", multiple=True, help="Use these too, as categories.")
@click.option(
    "--ordered",
    metavar="LOW,MID,HIGH",
    multiple=True,
    callback=_words,
    help="Answer words that count as 1, 2, 3; once for each scale.",
)
@click.option(
    "--missing-values",
    metavar="99,-1",
    multiple=True,
    callback=_words,
    help="Numbers or words that stand for no answer.",
)
@click.option("--weights", metavar="COLUMN", help="How many times each row counts.")
@click.option(
    "--scale",
    type=click.Choice(["auto", "standard", "none"]),
    help="Auto standardises after a logarithm of long-tailed columns. "
    "It is the default, but for bare numbers.",
)
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "cosine", "geographic"]),
    help="Cosine groups rows by direction. Geographic is the default for latitude and longitude.",
)
@click.option(
    "--missing",
    type=click.Choice(["ignore", "error"]),
    default="ignore",
    help="By default, a row with gaps is measured on what it has.",
)
@click.option("--min-size", type=click.IntRange(min=0), metavar="N", help="Fewest rows in a group.")
@click.option("--max-size", type=_COUNT, metavar="N", help="Most rows in a group.")
@click.option("--min-weight", type=_WEIGHT, metavar="W", help="Least total weight in a group.")
@click.option("--max-weight", type=_WEIGHT, metavar="W", help="Most total weight in a group.")
@click.option(
    "--balance",
    type=click.FloatRange(0, 1),
    metavar="F",
    help="Keep groups within this fraction of an equal share.",
)
@click.option(
    "--max-groups",
    type=click.IntRange(min=2),
    metavar="N",
    help="The most that -k auto tries; by default 20.",
)
@click.option(
    "--parts", type=_COUNT, metavar="N", is_eager=True, help="Train a product quantizer; -k 256."
)
@click.option(
    "--levels", type=_COUNT, metavar="N", is_eager=True, help="Train a residual quantizer; -k 256."
)
@click.option("--fixed-centers", metavar="FILE", help="Centres that the first groups keep.")
@click.option(
    "--init",
    metavar="RULE|FILE",
    default="av",
    callback=_start,
    is_eager=True,
    help="av (the default), forgy, random_partitions, a file of centres, or a model to refit.",
)
@click.option(
    "--refinement",
    type=click.Choice(["off", "standard", "thorough"]),
    help="How hard to search for better groups; by default standard.",
)
@click.option("--max-iterations", type=_COUNT, metavar="N", help="Of each descent.")
@click.option(
    "--min-change",
    type=click.FloatRange(0, 1),
    metavar="F",
    help="End a descent that gains less than this fraction.",
)
@click.option("--max-seconds", type=click.FloatRange(min=0), metavar="S", help="Of the clustering.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="N",
    default=0,
    help="Of the random choices; by default 0.",
)
@click.option("--diagnostics", is_flag=True, help="Log each iteration to standard error.")
@click.option("--checkpoint", metavar="FILE", help="From which an interrupted run continues.")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster.")
@click.option("--workers", type=_COUNT, metavar="N", help="Start a Dask cluster on this machine.")
@reading_options
def fit(
    files: tuple[str, ...],
    output: str | None,
    report: str | None,
    model: str | None,
    as_json: bool,
    reading: "ReadOptions",
    **options: Any,
) -> None:
    """Find the groups in a table, and say how they differ.

    FILE is CSV, TSV, JSON, Parquet, Arrow, .xlsx, .npy, .npz or safetensors, a URL of one, or - for
    standard input. Several files, a folder or a pattern are read as one table.
    """
    from swiftcluster.atomic import writing
    from swiftcluster.cli import outputs
    from swiftcluster.cli.places import NO_PLACES, place_settings
    from swiftcluster.cli.progress import Progress
    from swiftcluster.cli.running import findings_for, loaded_for, names_for
    from swiftcluster.cli.workers import connected
    from swiftcluster.data.table import Table
    from swiftcluster.formats.cleaning.columns import columns_named
    from swiftcluster.formats.files import find_files
    from swiftcluster.formats.writing import output_format
    from swiftcluster.sources.budget import budget_of

    _check_together(options, output, report, model, as_json)
    if options["parts"] or options["levels"]:
        from swiftcluster.cli.quantizing import fit_quantizer

        return fit_quantizer(files, output, model, as_json, reading, options)
    options |= {"names": names_for(options), "earlier": earlier_model(options["init"])}
    form = None if output is None else output_format(output, options["groups_only"])
    budget, found = budget_of(options["memory_limit"], options["scratch"]), find_files(files)
    inputs = [
        *(file.path for file in found),
        *filter(None, [options["init"], options["fixed_centers"]]),
    ]
    piped = output == STANDARD_STREAM
    with (
        outputs.drafts([output, report, model], inputs) as drafts,
        Progress(not options["diagnostics"] and not (piped and sys.stdout.isatty())) as progress,
    ):
        with connected(
            *(options[name] for name in ("scheduler", "workers", "threads", "scratch"))
        ) as client:
            progress.show("Reading")
            table = Table(found, budget, reading)
            if table.large and report:
                raise ValueError(
                    "--report shows rows from all over the table, and the data is above the memory "
                    "limit; leave it out, or raise --memory-limit"
                )
            outputs.check_form(table, form)
            labels = columns_named(table.first.batch, options["report_columns"])
            options["profile"] = columns_named(table.first.batch, options["profile"])
            loaded = loaded_for(table, options)
            geojson = form and form.kind == "geojson"
            if geojson and not place_settings(loaded, options["metric"], options["scale"]):
                raise ValueError(NO_PLACES)
            progress.show("Clustering")
            findings = findings_for(loaded, options | {"client": client}, bool(report), progress)
        if output and form:
            clustering = None if options["by"] else findings.clustering
            form = form.with_names(clustering and clustering.names)._replace(summary=findings.sheet)
            grouped = findings.grouped()
            for done in outputs.write_rows(table, grouped, output, form, drafts, clustering):
                progress.show("Writing", done / loaded.outline.count)
        if model:
            from swiftcluster import model_file

            with writing(drafts[model], model) as stream:
                model_file.write(stream, findings.clustering.saved())
        if report:
            progress.show("Drawing the report")
            from swiftcluster.explain.report import report_page

            with writing(drafts[report], report) as stream:
                stream.write(report_page(findings, labels).encode(errors="backslashreplace"))
        table.check()
    _tell(findings, as_json, piped, list(drafts))


def _check_together(
    options: dict[str, Any],
    output: str | None,
    report: str | None,
    model: str | None,
    as_json: bool,
) -> None:
    if {STANDARD_STREAM, ""} & {report, model}:
        raise click.UsageError("--report and --model each need the name of a file")
    if options["groups_only"] and not output:
        raise click.UsageError("--groups-only goes with -o")
    if options["report_columns"] and not report:
        raise click.UsageError("--report-columns goes with --report")
    if as_json and output == STANDARD_STREAM:
        raise click.UsageError("only one of -o and --json can go to standard output; name a file")
    if options["by"]:
        given = {"report": report, "model": model, "init": options["init"] not in _RULES} | {
            name: options[name] for name in _NOT_WITH_BY
        }
        if name := next(filter(given.get, given), None):
            raise click.UsageError(f"--by makes many fits, and --{name} is for a single one")
        if output and output.lower().endswith(".geojson"):
            raise click.UsageError("--by makes many fits, and GeoJSON shows a single one")
        if not options["groups"]:
            raise click.UsageError("--by needs a number for -k")
    if options["names"] and not options["groups"]:
        raise click.UsageError("--names needs a number for -k; look at the groups, then name them")
    if options["groups"] and options["max_groups"]:
        raise click.UsageError("--max-groups goes with -k auto")
    if options["checkpoint"] and not options["groups"]:
        raise click.UsageError("--checkpoint tracks one fit, so it needs a number for -k")
    if options["scheduler"] is not None and options["workers"]:
        raise click.UsageError("give either --scheduler or --workers")


def _tell(findings: Any, as_json: bool, piped: bool, written: list[str]) -> None:
    from swiftcluster.wording import printable

    if as_json:
        for note in findings.notes:
            click.echo(printable(note), err=True)
        click.echo(json.dumps(findings.as_json(), allow_nan=False))
    else:
        click.echo(findings.as_text(shutil.get_terminal_size((100, 24)).columns), err=piped)
    if written:
        click.echo(printable(f"Wrote {', '.join(written)}."), err=True)

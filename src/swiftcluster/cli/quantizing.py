"""`fit --parts` and `fit --levels`, and `predict` with what they saved."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from swiftcluster import model_file
from swiftcluster.atomic import writing
from swiftcluster.cli import outputs
from swiftcluster.cli.progress import Progress
from swiftcluster.cli.running import loaded_for, settings_for
from swiftcluster.cli.workers import connected
from swiftcluster.data.encoding import Matcher
from swiftcluster.data.table import Table
from swiftcluster.formats.batch import ReadOptions
from swiftcluster.formats.files import InputFile, find_files
from swiftcluster.formats.names import STANDARD_STREAM
from swiftcluster.formats.writing import Answered, Form, output_format
from swiftcluster.quantizers.quantizer import Quantizer
from swiftcluster.quantizers.training import product_quantizer, residual_quantizer
from swiftcluster.sources.budget import Budget, budget_of
from swiftcluster.wording import counted, listed, printable

# The options of `fit` that apply to a quantizer, besides those for reading.
_SUITED = {
    *("files", "groups", "parts", "levels", "output", "groups_only", "model", "as_json"),
    *("columns", "exclude", "categorical", "weights", "scale", "metric", "min_size", "max_size"),
    *("min_weight", "max_weight", "balance"),
    *("init", "refinement", "max_iterations", "min_change", "seed", "diagnostics"),
    *("scheduler", "workers", "threads", "memory_limit", "scratch"),
}


class _Codes:
    """Iterating reads a table, and gives each batch with a column for each codebook."""

    def __init__(self, table: Table, quantizer: Quantizer) -> None:
        self._table, self._coder = table, quantizer.coder.for_matrices()
        schema, threads = quantizer.coder.preparation.schema, self._coder.threads
        self._matcher = Matcher(schema, table.first, strict=False, threads=threads)
        self.outline = self._matcher.outline

    def __iter__(self) -> Iterator[Answered]:
        start = 0
        for clean in self._table:
            pieces = []
            for matrix in self._matcher.matrices(clean, self._table.budget.working // 24):
                pieces.append(self._coder.codes(matrix, start))
                start += len(matrix)
            yield clean, *np.concatenate(pieces).T

    def write(self, output: str, form: Form, drafts: dict[str, Path], progress: Progress) -> None:
        added = tuple(f"code_{stage}" for stage in range(len(self._coder.stages)))
        for done in outputs.write_rows(
            self._table, self, output, form._replace(added=added), drafts
        ):
            progress.show(f"Writing: {counted(done, 'row')}")


def _form(output: str | None, codes_only: bool) -> Form | None:
    """An array has one type, and codes are to be small, so it holds nothing else."""
    form = None if output is None else output_format(output)
    return form and form._replace(groups_only=codes_only or form.kind == "npy")


def _check_together(options: dict[str, Any]) -> None:
    context = click.get_current_context()
    if options["parts"] and options["levels"]:
        raise click.UsageError("give either --parts or --levels")
    if not options["groups"]:
        raise click.UsageError("a quantizer needs a number for -k, or none for 256")
    for option in context.command.params:
        name = option.name or ""
        given = context.get_parameter_source(name) is not ParameterSource.DEFAULT
        suited = name in _SUITED or name in ReadOptions._fields
        if given and not suited and (name, options.get(name)) != ("missing", "error"):
            raise click.UsageError(f"{option.opts[-1]} does not go with --parts or --levels")


def fit_quantizer(
    files: tuple[str, ...],
    output: str | None,
    model: str | None,
    as_json: bool,
    reading: ReadOptions,
    options: dict[str, Any],
) -> None:
    _check_together(options)
    # Codes stand for the values themselves, so none may be missing, nor scaled unless asked.
    options = options | {"missing": "error", "scale": options["scale"] or "none"}
    if click.get_current_context().get_parameter_source("refinement") is ParameterSource.DEFAULT:
        options["refinement"] = "auto"
    form, piped = _form(output, options["groups_only"]), output == STANDARD_STREAM
    budget, found = budget_of(options["memory_limit"], options["scratch"]), find_files(files)
    train = product_quantizer if options["parts"] else residual_quantizer
    cluster = (options[name] for name in ("scheduler", "workers", "threads", "scratch"))
    with (
        outputs.drafts([output, model], [file.path for file in found]) as drafts,
        Progress(not options["diagnostics"] and not (piped and sys.stdout.isatty())) as progress,
    ):
        with connected(*cluster) as client, contextlib.redirect_stdout(sys.stderr):
            progress.show("Reading")
            table = Table(found, budget, reading)
            outputs.check_form(table, form)
            loaded = loaded_for(table, options)
            progress.show("Training")
            quantizer = train(
                loaded.rows,
                options["parts"] or options["levels"],
                options["groups"],
                generator=options["seed"],
                **settings_for(loaded, options | {"client": client}),
            )
        if output and form:
            _Codes(table, quantizer).write(output, form, drafts, progress)
        if model:
            with writing(drafts[model], model) as stream:
                model_file.write_quantizer(stream, quantizer.saved())
        table.check()
    notes = loaded.outline.notes
    if left_out := [f"{name} ({why})" for name, why in loaded.choice.left_out.items()]:
        notes = [f"Left out {listed(left_out)}.", *notes]
    _tell(quantizer, loaded.outline.count, notes, as_json, piped)
    if drafts:
        click.echo(printable(f"Wrote {', '.join(drafts)}."), err=True)


def write_codes(
    quantizer: Quantizer,
    model: str,
    found: list[InputFile],
    budget: Budget,
    reading: ReadOptions,
    output: str | None,
    codes_only: bool,
    as_json: bool,
) -> None:
    form = _form(output, codes_only)
    with (
        outputs.drafts([output], [model, *(file.path for file in found)]) as drafts,
        Progress(not (output == STANDARD_STREAM and sys.stdout.isatty())) as progress,
    ):
        progress.show("Finding each row's codes")
        table = Table(found, budget, reading)
        outputs.check_form(table, form)
        codes = _Codes(table, quantizer)
        if output and form:
            codes.write(output, form, drafts, progress)
        else:
            for _ in codes:
                pass
    _tell(quantizer, codes.outline.count, codes.outline.notes, as_json, to_errors=True)


def _tell(
    quantizer: Quantizer, rows: int, notes: list[str], as_json: bool, to_errors: bool
) -> None:
    count, groups, _ = quantizer.codebooks.shape
    stage = "part" if quantizer.kind == "product" else "level"
    width, size = (
        quantizer.coder.preparation.schema.width,
        count * quantizer.coder.code_type.itemsize,
    )
    for note in notes:
        click.echo(printable(note), err=True)
    if as_json:
        shape = {"rows": rows, "width": width, f"{stage}s": count, "groups": groups}
        rest = {"bytes_per_row": size, "error": quantizer.error, "notes": notes}
        click.echo(json.dumps({"quantizer": quantizer.kind} | shape | rest))
    else:
        click.echo(
            f"{counted(rows, 'row')} of {counted(width, 'column')}, as {counted(count, stage)} of "
            f"{counted(groups, 'group')}: {counted(size, 'byte')} a row.\n"
            f"The mean squared error of a row in training was about {quantizer.error:.3g}.",
            err=to_errors,
        )

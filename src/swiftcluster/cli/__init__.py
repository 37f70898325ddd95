"""The `swiftcluster` command. Nothing heavy is imported until a command runs."""

import click

from swiftcluster import __version__
from swiftcluster.cli.fit import fit
from swiftcluster.cli.images import palette, posterize
from swiftcluster.cli.predict import predict
from swiftcluster.cli.process import Commands
from swiftcluster.cli.segments import compare, sql


@click.group(
    cls=Commands,
    commands=[fit, predict, sql, compare, posterize, palette],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="swiftcluster")
def main() -> None:
    """Fast, exact k-means for tables and pictures.

    \b
    swiftcluster fit customers.csv -k auto -o grouped.csv --report report.html
    """

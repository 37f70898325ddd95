"""Where a pass is dear, the whole search is rehearsed on the largest sample that is affordable."""

from swiftcluster.solver.problem import InitializationRule, Run
from swiftcluster.solver.sampling import importance_sample, plain_sample
from swiftcluster.solver.seeding import starting_centers
from swiftcluster.sources.source import Source

# Centres from s rows leave about k / s of the inertia to gain, so with this many rows for each
# group the descent on all rows meets the default convergence test almost at once.
_ROWS_PER_GROUP = 100_000
_LARGEST_SHARE = 1 / 16
_AMPLE_ROWS, _FEWEST_ROWS = 1 << 16, 1024


def stand_in_for(source: Source, run: Run) -> Source:
    """A weighted sample in memory that keeps rare far groups, in two passes."""
    groups = run.problem.groups
    wanted = max(
        _AMPLE_ROWS + 64 * groups, min(_ROWS_PER_GROUP * groups, source.count * _LARGEST_SHARE)
    )
    room = source.sample_bytes / (8 * source.columns + 16)
    size = int(max(_FEWEST_ROWS + 8 * groups, min(wanted, room)))
    # Rows unlike any in the pilot are few, so its tally is good enough to keep the sample in size.
    pilot = plain_sample(source, max(_FEWEST_ROWS + 4 * groups, size // 16), run)
    rough = starting_centers(
        pilot, run._replace(problem=run.problem._replace(start=InitializationRule.AV))
    )
    return importance_sample(source, rough, size, run)

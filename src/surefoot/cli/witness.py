"""A witness as a table of what changed and what was done."""

from surefoot.cli.table import result_table
from surefoot.core.columns import aligned
from surefoot.core.result import Result, Results
from surefoot.core.rounding import label
from surefoot.views.witness_rows import rows_of

_MOST_ROWS = 24
_MOST_CHANGES = 12


def verify_report(results: Results) -> str:
    if not results:
        counts = f"{results.states:,} states, {results.transitions:,} transitions"
        return "\n".join([counts, *results.notes])
    paths = [witness_table(result) for result in results if result.witness]
    return "\n\n".join([result_table(results), *paths])


def witness_table(result: Result) -> str:
    witness = result.witness
    assert witness is not None
    rows = [["step", "probability", "changed", "action"]]
    for row in rows_of(witness, _MOST_ROWS, _MOST_CHANGES):
        if row.skipped:
            rows.append(["...", "", f"{row.skipped:,} more steps, all in --json", ""])
        changes = " ".join(row.changes) or "nothing"
        rows.append([str(row.number), f"{row.probability:.4g}", changes, row.action])
    heading = (
        f"{label(result)}: the most probable path on which {witness.outcome} "
        f"(probability {witness.probability:.4g})"
    )
    lines = aligned(rows)
    if len(witness.steps) > 1 and witness.steps[-1].state == witness.steps[-2].state:
        lines.append("The last step returns to its state, so what decides happens during it.")
    return "\n".join([heading, *(f"  {line}" for line in lines)])

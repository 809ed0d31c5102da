"""`surefoot compare-algorithms`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import options as shared
from surefoot.cli.groups import SAMPLING, STORING, SUBJECT, takes
from surefoot.cli.options import option
from surefoot.core.errors import UsageError
from surefoot.core.phrases import how_to_repeat

if TYPE_CHECKING:
    from surefoot.core.result import Results


@takes(SAMPLING, STORING, SUBJECT)
def compare_algorithms(
    env: shared.Env,
    algorithms: Annotated[
        list[str] | None,
        option(
            "--algorithm",
            metavar="NAME=AGENTS",
            help="A folder or a quoted pattern, with an agent for each training seed. Repeatable.",
        ),
    ] = None,
    properties: shared.Properties = None,
    properties_file: shared.PropertiesFile = None,
    episodes: Annotated[
        int, option(metavar="N", help="Episodes for each agent. Default: 200.")
    ] = 200,
    kappa: shared.Kappa = 0.05,
    approximate: Annotated[
        bool, option("--approximate", help="Narrower intervals, with no guarantee.")
    ] = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Compare algorithms over their training seeds.

    \b
    Example:
      surefoot compare-algorithms CartPole-v1 -p return \\
        --algorithm ppo='runs/ppo-*.zip' --algorithm dqn=runs/dqn

    Reports each algorithm's mean and interquartile mean (IQM), and for each pair the probability
    that a run of the later one scores higher than a run of the earlier one.

    Exit status: 0, or 2 on an error, or 3 if Ctrl-C ended the run.
    """
    from surefoot.api.choosing.algorithms import compare_algorithms
    from surefoot.cli.progress import show_progress

    named: dict[str, list[str]] = {}
    for each in algorithms or ():
        name, _, agents = (part.strip() for part in each.partition("="))
        if not (name and agents):
            raise UsageError(f"--algorithm takes NAME=AGENTS, but was given '{each}'.")
        named.setdefault(name, []).append(agents)
    with show_progress() as display:
        results = compare_algorithms(
            env,
            named,
            properties or (),
            episodes=episodes,
            kappa=kappa,
            approximate=approximate,
            properties_file=properties_file,
            on_progress=display,
            **options,
        )
    typer.echo(results.to_json() if json else _report(results))
    raise typer.Exit(3 if results.interrupted else 0)


def _report(results: "Results") -> str:
    from surefoot.cli.table import aligned, result_table
    from surefoot.core.result import AlgorithmResult
    from surefoot.core.rounding import label
    from surefoot.core.table import whose

    named, spreads = [], [["spread", "seeds", "between seeds", "episode noise in a score"]]
    for result in results:
        who = whose(result)
        named.append(replace(result, name=f"{who}: {label(result)}"))
        if isinstance(result, AlgorithmResult) and result.statistic == "mean":
            deviations = (f"{each:.3g}" for each in (result.seed_std, result.episode_error))
            title = f"{who}: {label(result).removeprefix('mean of ')}"
            spreads.append([title, str(result.seeds), *deviations])
    last = f"Spreads are standard deviations. {how_to_repeat(results.seed)}"
    return "\n".join([result_table(named), "", *aligned(spreads), "", last])

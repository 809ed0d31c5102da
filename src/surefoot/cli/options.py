"""The options that commands share, so that one thing has one name everywhere."""

import ast
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from surefoot.core.errors import UsageError


class OnDisabled(StrEnum):
    error = "error"
    best = "best"


class OnOpenChoice(StrEnum):
    error = "error"
    uniform = "uniform"


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


Env = Annotated[
    str,
    Argument(
        metavar="ENV",
        help="A Gymnasium id (module:id imports first), file.py:name, or a PRISM file.",
    ),
]
Agent = Annotated[
    str | None,
    option(
        "--agent",
        metavar="AGENT",
        help="A .zip or its folder, .onnx, .pt, .npy, .npz, a .toml team, file.py:name or random.",
    ),
]
Properties = Annotated[
    list[str] | None, option("-p", "--property", metavar="TEXT", help="A property. Repeatable.")
]
PropertiesFile = Annotated[
    Path | None, option("--properties", metavar="FILE", help="A file of properties and labels.")
]
EnvArgs = Annotated[
    list[str] | None,
    option("--env-arg", metavar="KEY=VALUE", help="An argument of the environment. Repeatable."),
]
Wrap = Annotated[
    list[str] | None,
    option("--wrap", metavar="MODULE:NAME", help="A wrapper, innermost first. Repeatable."),
]
Perceive = Annotated[
    str | None,
    option("--perceive", metavar="FILE:NAME", help="A function (obs, info) to values by name."),
]
Stochastic = Annotated[
    bool, option("--stochastic", help="Let the agent draw its actions, as in training.")
]
Normalize = Annotated[
    str | None,
    option("--normalize", metavar="FILE", help="The agent's VecNormalize statistics, or none."),
]
Trust = Annotated[
    bool, option("--trust", help="Run the code in an agent's files, if nothing else opens them.")
]
Device = Annotated[
    str | None,
    option("--device", metavar="NAME", help="PyTorch's device for a large network, such as cuda."),
]
Outputs = Annotated[
    str | None,
    option(
        "--outputs",
        metavar="KIND",
        help="What a bare network gives: values, logits, actions, unit or squashed.",
    ),
]
Activation = Annotated[
    str | None,
    option("--activation", metavar="NAME", help="A state dict's activation, such as relu or tanh."),
]
FrameStack = Annotated[
    int | None,
    option("--frame-stack", metavar="N", help="The agent sees its last N observations."),
]
Constants = Annotated[
    list[str] | None,
    option("--const", metavar="N=4,K=2", help="Values for undefined constants. Repeatable."),
]
Reward = Annotated[
    str | None,
    option("--reward", metavar="NAME", help="The model's reward structure. -NAME negates it."),
]
Observe = Annotated[
    str | None,
    option(
        "--observe",
        metavar="ORDER",
        help="The model's variables that the agent sees: declared, alphabetical or x,y,z.",
    ),
]
Disabled = Annotated[
    OnDisabled,
    Option("--disabled", help="If the agent picks a disabled action: stop, or take its best."),
]
OpenChoices = Annotated[
    OnOpenChoice, Option("--open-choices", help="If a model leaves a choice open: stop, or draw.")
]
Attack = Annotated[
    str | None,
    option("--attack", metavar="KIND:ALPHA", help="Perturb what the agent sees, as in fgsm:0.1."),
]
AttackedMembers = Annotated[
    str | None,
    option("--attacked-members", metavar="0,2", help="The members under attack. Default: all."),
]
Denoiser = Annotated[
    Path | None, option("--denoiser", metavar="FILE", help="A denoiser to put before the agent.")
]
Shield = Annotated[
    Path | None, option("--shield", metavar="FILE", help="A shield, from surefoot shield.")
]
Rules = Annotated[Path | None, option("--rules", metavar="FILE", help="An envelope's rules.")]
Approximate = Annotated[
    bool, option("--approximate", help="Let a method with no guarantee decide a threshold.")
]
Seed = Annotated[
    int | None, option("--seed", metavar="S", help="Repeats a run. By default a new one is drawn.")
]
Timeout = Annotated[
    float | None,
    option("--timeout", metavar="SECONDS", help="Stop then, and report what has been reached."),
]
Epsilon = Annotated[
    float | None,
    option(metavar="E", help="Half-width wanted. Default: 0.01 for a probability, else 5%."),
]
Relative = Annotated[bool, option("--relative", help="E is a share of the value.")]
Kappa = Annotated[
    float, option(metavar="K", help="The chance that an interval misses. Default: 0.05.")
]
Episodes = Annotated[
    int | None,
    option(metavar="N", help="Run exactly N. With a precision or a threshold, at most N."),
]
Workers = Annotated[
    int | None,
    option(metavar="N", help="Processes that sample. Default: as cores and memory allow."),
]
RunWorkers = Annotated[
    int | None, option("--workers", metavar="N", help="Runs that train at once. Default: 1.")
]
FirstSeed = Annotated[
    int, option("--seed", metavar="S", help="The first run's. The others count up. Default: 0.")
]
Ray = Annotated[
    str | None, option("--ray", metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, or auto.")
]
StepTimeout = Annotated[
    float | None,
    option(metavar="SECONDS", help="A step that takes longer counts as hung. Default: 120."),
]
Calibrate = Annotated[
    int | None,
    option(metavar="N", help="Let NormalizeObservation learn from N episodes, then freeze it."),
]
MaxSteps = Annotated[
    int | None, option(metavar="N", help="Cut off an endless episode. Default: 200,000.")
]
Copies = Annotated[
    int | None, option(metavar="N", help="Most environments in one process. Default: 64.")
]
AssumeIndependent = Annotated[
    bool, option("--assume-independent", help="Accept episodes that do not follow from their seed.")
]
Out = Annotated[Path | None, option("--out", metavar="DIR", help="Keep the run in a new folder.")]
Resume = Annotated[bool, option("--resume", help="Carry on the run in --out, or start it.")]
Json = Annotated[bool, option("--json", help="Print the results as one JSON object.")]

_FLAGS = {"env_args": "--env-arg", "constants": "--const", "properties_file": "--properties"}


def as_keywords(arguments: Mapping[str, Any]) -> Any:
    """Options as the verbs take them."""
    options: dict[str, Any] = {
        name: value.value if isinstance(value, StrEnum) else value
        for name, value in arguments.items()
    }
    if options.get("env_args"):
        pairs = assignments_in("--env-arg", options["env_args"])
        options["env_args"] = {key: literal(text) for key, text in pairs.items()}
    if options.get("constants"):
        parts = [part for each in options["constants"] for part in each.split(",") if part.strip()]
        options["constants"] = assignments_in("--const", parts)
    if options.get("attacked_members") is not None:
        numbers = [part.strip() for part in options["attacked_members"].split(",")]
        if not all(map(str.isdecimal, numbers)):
            raise UsageError("--attacked-members takes members' numbers from 0, as in 0,2.")
        options["attacked_members"] = list(map(int, numbers))
    return options


def as_words(keywords: Mapping[str, Any]) -> list[str]:
    """The options that give these keywords, for a command that is suggested."""
    words = []
    for name, value in keywords.items():
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        if isinstance(value, dict):
            value = [
                f"{key}={_unparsed(x) if name == 'env_args' else x}" for key, x in value.items()
            ]
        for each in map(str, value if isinstance(value, list) else [value]):
            if value is not None and value != OnOpenChoice.error:
                words += [f"{flag}={each}"] if each.startswith("-") else [flag, each]
    return words


def _unparsed(value: Any) -> str:
    # Double quotes stay readable inside the shell's single ones.
    plain = (str(value).replace("'", '"'), str(value))
    return next((text for text in plain if literal(text) == value), repr(value))


def assignments_in(option: str, assignments: list[str] | None) -> dict[str, str]:
    pairs = {}
    for each in assignments or ():
        key, equals, value = (part.strip() for part in each.partition("="))
        if not (key and equals):
            raise UsageError(f"{option} takes NAME=VALUE, but was given '{each}'.")
        if key in pairs:
            raise UsageError(f"{option} gives {key} twice. Keep one.")
        pairs[key] = value
    return pairs


def literal(text: str) -> Any:
    # As text, "false" would be true.
    words = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text

"""The same thing has the same name and options in every command, and in Python."""

from inspect import signature

import pytest
import typer

import surefoot
from surefoot.api.loading.subject import SubjectOptions
from surefoot.api.running.options import SAMPLING_KEYWORDS, RunOptions, Sampling
from surefoot.cli.groups import SAMPLING, STORING, SUBJECT
from surefoot.cli.main import application


def options_of(name):
    command = typer.main.get_command(application(name))
    while name in getattr(command, "commands", ()):
        command = command.commands[name]
    return command


def test_the_groups_of_options_are_the_keywords():
    assert {*SUBJECT, "properties_file"} == set(SubjectOptions.__annotations__)
    assert {*SAMPLING, *STORING, "on_progress"} == set(SAMPLING_KEYWORDS)
    for name, (_, default) in (SAMPLING | STORING).items():
        assert name == "seed" or getattr(Sampling(), name) == default


@pytest.mark.parametrize("name", ["evaluate", "verify", "compare", "compare-algorithms", "attack"])
def test_a_command_has_the_keywords_and_defaults_of_its_verb(name):
    keywords = signature(getattr(surefoot, name.replace("-", "_"))).parameters
    options = {each.name: each for each in options_of(name).params}
    assert {"out", "json", "timeout", "shield", "rules"} <= set(options)
    assert set(options) - {"json", "junit"} <= {*keywords, *RunOptions.__annotations__}
    assert set(keywords) - {"options", "sound", "on_progress"} <= set(options)
    for key in options.keys() & keywords:
        if keywords[key].default not in ((), keywords[key].empty):
            assert options[key].default == keywords[key].default, key


def test_the_experiments_share_their_options():
    for experiment in options_of("reproduce").commands.values():
        flags = {flag for each in experiment.params for flag in each.opts}
        assert {"--seed", "--workers", "--ray", "--out", "--json"} <= flags

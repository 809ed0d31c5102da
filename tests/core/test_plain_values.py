"""The command reads plain values without pydantic, and exactly as Typer would."""

import pytest
import typer
from typer.core import TyperCommand

from surefoot.cli.main import application

TEXTS = ["0", "1", "007", "0.1", "2.50", "9" * 18, "-1", "1e-3", "1.", " 2", "٣", "", "é", "best"]


def read(command, words, parse):
    context = command.context_class(command)
    try:
        parse(command, context, list(words))
    except Exception as error:
        return type(error), str(error)
    return repr(sorted(context.params.items()))


def commands():
    top = typer.main.get_command(application()).commands
    return {**top.pop("reproduce").commands, **top}


@pytest.mark.parametrize("name", list(commands()))
def test_every_option_with_every_kind_of_text(name):
    ours, plain = commands()[name], commands()[name]
    needed = [word for each in ours.params if each.required for word in _given(each, "x")]
    accepted = 0
    for option in ours.params:
        for text in TEXTS:
            words = needed + _given(option, text)
            expected = read(plain, words, TyperCommand.parse_args)
            assert read(ours, words, type(ours).parse_args) == expected
            accepted += isinstance(expected, str)
    assert accepted


def _given(option, text):
    if option.param_type_name == "argument":
        return [text]
    return [option.opts[0]] if option.is_flag else [option.opts[0], text]

"""The `surefoot` command in this process, with the status and the streams that a shell sees."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

from surefoot.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def surefoot_command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["surefoot", *map(str, arguments)]),
        mock.patch.object(sys, "path", list(sys.path)),
        mock.patch.object(main, "claim_process"),
        # Or the order of the tests would decide which kernels they run.
        mock.patch.object(main, "plain_kernels", contextlib.nullcontext),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main.main()
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("The command did not exit.")

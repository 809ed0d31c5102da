"""Calling the interpreter: its buffers, and its faults as errors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.errors import ModelError, SurefootError, suggest
from surefoot.core.kernels.allowance import foresee
from surefoot.logic.tree import Node
from surefoot.models.model import Expansion, Model
from surefoot.models.packing import States
from surefoot.models.prism import interpreter as vm
from surefoot.models.prism.bytecode import Assembler, records
from surefoot.models.prism.faults import explain, no_value, show_state
from surefoot.models.prism.program import Program
from surefoot.models.prism.tables import compile_program

MAX_BATCH_BYTES = 2**31
_STEPS_PER_BRANCH = 12
"""To find it and to store it."""
_ALL_ACTIONS = np.empty(0, np.int64)


class BatchTooLargeError(ModelError, MemoryError):
    """The states of one call have too many branches between them. Fewer at a time may fit."""


class Machine:
    def __init__(self, model: Model, program: Program) -> None:
        self._model = model
        self._program = program
        self._compiled = compile_program(program, model.packing)
        self._tables = self._compiled.tables
        self._wanted: dict[tuple[str, ...], NDArray[np.int64]] = {}
        self._fan_out = [4, 4]
        """The room to start with for each row: for a chosen action, and for all of them."""
        states = math.prod(each.high - each.low + 1 for each in model.variables)
        foresee(states * len(self._tables.updates) * _STEPS_PER_BRANCH)

    def expand(
        self, states: States, actions: NDArray[np.int64] | None, rewards: Sequence[str]
    ) -> Expansion:
        states, wanted = _checked(states, self._model), self._structures(rewards)
        chain, rows, words = self._program.chain, len(states), states.shape[1]
        whole, chosen = True, _ALL_ACTIONS
        if actions is not None and not chain:
            whole, chosen = False, np.ascontiguousarray(actions, np.int64)
            if chosen.shape != (rows,):
                raise ValueError(f"{rows} states cannot take actions of shape {chosen.shape}")
        most = MAX_BATCH_BYTES // (8 * (2 + words + len(wanted)))
        room = min(rows * self._fan_out[whole] + 16, most)
        choice_start = np.empty(rows + 1, np.int32)
        buffers = _buffers(room, words, len(wanted))
        done = 0
        while True:
            try:
                done, choices, branches = vm.expand(
                    self._tables, chain, states, chosen, wanted, done, choice_start, *buffers
                )
            except vm.FaultError as fault:
                raise self._explain(fault, states) from None
            if done == rows:
                break
            if room == most:
                raise BatchTooLargeError(
                    f"{self._program.source.file}: the transitions of {rows:,} states at once "
                    f"need more than {MAX_BATCH_BYTES // 2**30} GB. Use a smaller model."
                )
            room = min(4 * room, most)
            smaller, buffers = buffers, _buffers(room, words, len(wanted))
            for old, new, used in zip(smaller, buffers, _used(choices, branches), strict=True):
                new[:used] = old[:used]
        self._fan_out[whole] = min(2 * branches // (rows or 1) + 2, 1024 if rows < 64 else 64)
        action, branch_start, probability, successor, earned = buffers
        return Expansion(
            choice_start,
            action[:choices],
            branch_start[: choices + 1],
            probability[:branches],
            successor[:branches],
            earned[:branches],
        )

    @property
    def rescaled(self) -> float:
        """A sum of probabilities that was near 1 and was scaled to it, or else 0."""
        return float(self._tables.registers[vm.RESCALED])

    def enabled(self, states: States) -> NDArray[np.bool_]:
        result = np.zeros((len(states), len(self._model.actions)), np.bool_)
        if self._model.actions:
            self._run(vm.enabled_actions, states, result)
        return result

    def absorbing(self, states: States) -> NDArray[np.bool_]:
        result = np.empty(len(states), np.bool_)
        self._run(vm.absorbing, states, result)
        return result

    def state_rewards(self, states: States, name: str) -> NDArray[np.float64]:
        result = np.empty((len(states), 1))
        self._run(vm.state_rewards, states, self._structures((name,)), result)
        return result[:, 0]

    def _run(self, kernel: Callable[..., None], states: States, *arrays: NDArray[Any]) -> None:
        try:
            kernel(self._tables, _checked(states, self._model), *arrays)
        except vm.FaultError as fault:
            raise self._explain(fault, states) from None

    def _structures(self, names: Sequence[str]) -> NDArray[np.int64]:
        key, known = tuple(names), self._model.reward_names
        if key not in self._wanted:
            for name in key:
                if name not in known:
                    hint = suggest(name, known, noun="reward structures", quote='"')
                    raise ModelError(f'{self._program.source.file} has no rewards "{name}". {hint}')
            self._wanted[key] = np.array([known.index(name) for name in key], np.int64)
        return self._wanted[key]

    def _explain(self, fault: vm.FaultError, states: States) -> SurefootError:
        state = self._model.describe(states[int(self._tables.registers[vm.ROW])])
        return explain(fault.args[0], self._program, self._compiled, show_state(state))


class Evaluator:
    """Bound expressions over the state, as a function from states to [row, expression]."""

    def __init__(self, model: Model, nodes: Sequence[Node]) -> None:
        assembler = Assembler(model.variables, model.packing)
        routines = [assembler.routine(node) for node in nodes]
        self._model = model
        self._routines = records(
            vm.ROUTINE,
            entry=[routine.entry for routine in routines],
            register=[routine.register for routine in routines],
        )
        self._code, self._registers, self._loads = assembler.finish()
        self._places = assembler.places

    def __call__(self, states: States) -> NDArray[np.float64]:
        states, registers = _checked(states, self._model), self._registers
        result = np.empty((len(states), len(self._routines)))
        try:
            vm.evaluate(self._code, registers, self._loads, self._routines, states, result)
        except vm.FaultError:
            step = int(registers[vm.ITEM])
            state = show_state(self._model.describe(states[int(registers[vm.ROW])]))
            raise self._places[step].error(no_value(self._code[step], registers, state)) from None
        return result


def _checked(states: States, model: Model) -> States:
    """The kernels check no index, and would be compiled again for another layout."""
    states = np.ascontiguousarray(states, np.uint64)
    if states.shape[1:] != (model.packing.words,):
        raise ValueError(f"states of {model.packing.words} words cannot have shape {states.shape}")
    return states if states.flags.writeable else states.copy()


def _buffers(room: int, words: int, structures: int) -> tuple[NDArray[Any], ...]:
    return (
        np.empty(room, np.int32),
        np.empty(room + 1, np.int32),
        np.empty(room),
        np.empty((room, words), np.uint64),
        np.empty((room, structures)),
    )


def _used(choices: int, branches: int) -> tuple[int, ...]:
    return choices, choices + 1, branches, branches, branches

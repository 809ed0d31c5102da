"""The one interpreter for all PRISM models: its instructions, its tables and its kernels.

Everything that a kernel uses stands in this file, as Numba's cache misses changes in any other.
Compiled kernels hold the GIL, which lets threads share a model and its scratch space.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.kernels.kernel import Function, Steps, kernel
from surefoot.core.kernels.primitives import lowest_bit

MAX_BRANCHES = 2_000_000
"""Of one state."""
SUM_TOLERANCE = 1e-5
ROUNDING = 1e-14
_INTEGERS = 2.0**53
_TINY = 5e-324

# An instruction is (op, a, b, c) over registers of doubles. Arithmetic puts f(a, b) into c, and a
# test jumps to c. CALL runs the routine at c unless register a shows that it has run in this state.
STOP, JUMP, IF_EQ, IF_NE, IF_LT, IF_LE, UNLESS_LT, UNLESS_LE, CALL, RETURN = range(10)
MOVE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX, NEGATE, ABS = range(10, 19)
FLOOR, CEIL, ROUND, SQRT, EXP, LOG, POWER, INTEGER_POWER, MOD, FITS = range(19, 29)

# The first registers: a count of the states loaded so far, where to look after a fault, and the
# last sum of probabilities that was scaled to 1.
NOW, ROW, SLOT, ITEM, AMOUNT, RESCALED, RESERVED = range(7)


def _record(indices: str, integers: str = "", reals: str = "") -> np.dtype[np.void]:
    """Indices are unsigned, which spares Numba's test for a negative one."""
    kinds = ((integers, np.int64), (reals, np.float64), (indices, np.uint32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


INSTRUCTION = _record("op a b c")
LOAD = _record("word register", "shift mask low")
FIELD = _record("word first row", "shift mask")
COMMAND = _record("entry register move part parts action first last")
UPDATE = _record("entry register first last")
ASSIGNMENT = _record("entry register word", "shift mask low high bits", "stamp")
ROUTINE = _record("entry register")
ENABLED = _record("slot first last")
PART = _record("first last pick")


class Tables(NamedTuple):
    """A compiled model. An expression is the code at `entry` (0: none) that fills `register`.

    A slot is a command's place in one move. Slots are sorted by action, move and part, and
    actions count from 1 here, with 0 for none.
    """

    code: Any
    registers: Any
    loads: Any
    """The variables that the code reads."""
    fields: Any
    """Pieces of the packed state. A piece's value picks one of its rows of `index`."""
    index: Any
    """[row, word]: a bit for each slot, clear if the row rules it out. Row 0 always applies."""
    slots: Any
    """What the index leaves of the guard, and the range of updates."""
    action_start: Any
    updates: Any
    """The probability, and the range of `members`."""
    members: Any
    """Indices into `assignments`, which updates share."""
    assignments: Any
    earnings: Any
    """[structure, action]: transition rewards, and last the state reward."""
    enabled: Any
    """Scratch, like the rest: the enabled slots, and the range of the outcomes of each."""
    parts: Any
    chances: Any
    outcomes: Any


class FaultError(Exception):
    """The reserved registers tell where, and `args[0]` is one of the kinds below."""


NO_VALUE, OUT_OF_RANGE, BAD_PROBABILITY, BAD_SUM, BAD_REWARD, TOO_MANY = range(6)


_signed: Any = np.int64
_unsigned: Any = np.uint64
# Kernels allocate nothing. Without Numba's runtime they skip counting references too.
_OPTIONS: dict[str, Any] = {"nogil": False, "_nrt": False, "no_cfunc_wrapper": True}


def _kernel(steps: Steps | None) -> Callable[[Function], Function]:
    return kernel(steps, open_ended=True, **_OPTIONS)


def _inlined(function: Function) -> Function:
    """Passing `Tables` in an inner loop would cost more than most of these functions do."""
    return kernel(None, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def _steps(t: Tables, states: Any, chances: Any = (), **_: Any) -> float:
    """The tables are read once. A state runs a part of the code, and fills at most `chances`."""
    size = len(t.code) + len(t.updates) + len(t.members)
    return 2 * size + len(states) * (10 + size / 10) + len(chances)


@_inlined
def _rare(op: int, a: float, b: float) -> float:
    """The slower operations. For those that give an integer, NaN means that there is none."""
    if op == MOD:
        return float(_signed(a) % _signed(b)) if b else math.nan
    if op == SQRT:
        return math.sqrt(a)
    if op == EXP:
        return math.exp(a) if not a >= 709.78 else math.inf
    if op == LOG:
        return float(np.divide(math.log(a), math.log(b)))
    if op == POWER:
        return math.pow(a + 0.0, b)
    if op == INTEGER_POWER:
        if b < 0 or abs(math.pow(a, b)) >= 2 * _INTEGERS:
            return math.nan
        power = 1.0
        for _ in range(int(b) if abs(a) > 1 else int(min(b, 2 - b % 2))):
            power *= a
        return power
    if op == FITS:
        return a
    return float(np.ceil(a) if op == CEIL else np.floor(a + 0.5 if op == ROUND else a))


@_kernel(None)
def _run(code: Any, r: Any, entry: Any) -> None:
    at = np.uint32(entry)
    while True:
        step = code[at]
        op, a, b = step.op, r[step.a], r[step.b]
        at = np.uint32(at + 1)
        if op == STOP:
            return
        if op == JUMP:
            at = step.c
        elif op == IF_EQ:
            at = step.c if a == b else at
        elif op == IF_NE:
            at = step.c if a != b else at
        elif op == IF_LT:
            at = step.c if a < b else at
        elif op == IF_LE:
            at = step.c if a <= b else at
        elif op == UNLESS_LT:
            at = at if a < b else step.c
        elif op == UNLESS_LE:
            at = at if a <= b else step.c
        elif op == CALL:
            if a != r[NOW]:
                r[step.b] = at
                at = step.c
        elif op == RETURN:
            r[step.a] = r[NOW]
            at = np.uint32(b)
        elif op == MOVE:
            r[step.c] = a
        elif op == ADD:
            r[step.c] = a + b
        elif op == SUBTRACT:
            r[step.c] = a - b
        elif op == MULTIPLY:
            r[step.c] = a * b
        elif op == DIVIDE:
            # Adding zero turns -0.0, which no integer is, into 0.0.
            r[step.c] = np.divide(a, b + 0.0)
        elif op == MIN:
            r[step.c] = b if b < a else a
        elif op == MAX:
            r[step.c] = b if b > a else a
        elif op == NEGATE:
            r[step.c] = -a
        elif op == ABS:
            r[step.c] = abs(a)
        else:
            value = _rare(op, a, b)
            if not (abs(value) < _INTEGERS or SQRT <= op <= POWER):
                r[ITEM] = at - 1
                raise FaultError(NO_VALUE)
            r[step.c] = value


@_inlined
def _load(loads: Any, r: Any, states: Any, row: int) -> None:
    r[NOW] += 1
    r[ROW] = row
    for load in loads:
        r[load.register] = load.low + (_signed(states[row, load.word]) >> load.shift & load.mask)


@_inlined
def _enter(t: Tables, states: Any, row: int) -> None:
    _load(t.loads, t.registers, states, row)
    for field in t.fields:
        field.row = field.first + (_signed(states[row, field.word]) >> field.shift & field.mask)


@_inlined
def _value(code: Any, r: Any, entry: int, register: int) -> Any:
    if entry:
        _run(code, r, entry)
    return r[register]


@_inlined
def _gather(t: Tables, first: int, last: int, count: int) -> int:
    """Appends to `enabled` the slots from `first` up to `last` that can fire."""
    move, part, missing, kept = -1, -1, 0, count
    tested, holds = 0, True
    for word in range(first >> 6, (last + 63) >> 6 if first < last else 0):
        bits = t.index[0, word]
        for field in t.fields:
            bits &= t.index[field.row, word]
        bits &= -1 << max(first - 64 * word, 0)
        if last - 64 * word < 64:
            bits &= ~(-1 << (last - 64 * word))
        while bits:
            slot = np.uint32(64 * word + lowest_bit(bits))
            bits &= _signed(bits - 1)
            command = t.slots[slot]
            if command.register != tested:
                t.registers[SLOT] = slot
                tested = command.register
                holds = _value(t.code, t.registers, command.entry, command.register) != 0
            if not holds:
                continue
            if command.move != move:
                move, missing, count = command.move, command.parts, kept
            if command.part != part:
                part, missing = command.part, missing - 1
            t.enabled[count].slot = slot
            count += 1
            if not missing:
                kept = count
    return kept


@_inlined
def _outcomes(
    t: Tables, slot: int, states: Any, row: int, chances: Any, outcomes: Any, start: int
) -> int:
    """Writes the branches of one command from `start` on, and gives their end."""
    r, command, end, total = t.registers, t.slots[slot], start, 0.0
    r[SLOT] = slot
    for u in range(command.first, command.last):
        update = t.updates[u]
        chance = _value(t.code, r, update.entry, update.register)
        if not chance > 0:
            if chance >= -ROUNDING:
                continue
            r[ITEM], r[AMOUNT] = u - command.first, chance
            raise FaultError(BAD_PROBABILITY)
        total += chance
        chances[end] = chance
        for word in range(states.shape[1]):
            outcomes[end, word] = states[row, word]
        for member in range(update.first, update.last):
            to = t.assignments[t.members[member]]
            if to.stamp < r[NOW]:
                value = _value(t.code, r, to.entry, to.register)
                if not to.low <= value <= to.high:
                    r[ITEM], r[AMOUNT] = t.members[member], value
                    raise FaultError(OUT_OF_RANGE)
                to.stamp, to.bits = r[NOW], (_signed(value) - to.low) << to.shift
            kept = _signed(outcomes[end, to.word]) & ~to.mask
            outcomes[end, to.word] = _unsigned(kept | to.bits)
        end += 1
    if not abs(total - 1) <= ROUNDING:
        if not abs(total - 1) <= SUM_TOLERANCE:
            r[AMOUNT] = total
            raise FaultError(BAD_SUM)
        r[RESCALED] = total
        for branch in range(start, end):
            chances[branch] /= total
    return end


@_inlined
def _prepare(t: Tables, states: Any, row: int, start: int, count: int) -> tuple[int, int, float]:
    """Fills `parts` for the move at `enabled[start]`. Gives its end, parts and branches."""
    move = t.slots[t.enabled[start].slot].move
    end, parts, part, filled, size, options = start, 0, -1, 0, 1.0, 1.0
    while end < count and t.slots[t.enabled[end].slot].move == move:
        one = t.enabled[end]
        if t.slots[one.slot].part != part:
            part, size, options = t.slots[one.slot].part, size * options, 0.0
            t.parts[parts].first = t.parts[parts].pick = end
            parts += 1
        one.first = filled
        filled = _outcomes(t, one.slot, states, row, t.chances, t.outcomes, filled)
        one.last = filled
        options += filled - one.first
        end += 1
        t.parts[parts - 1].last = end
    return end, parts, size * options


@_inlined
def _multiply(
    t: Tables, parts: int, states: Any, row: int, chances: Any, successors: Any, start: int
) -> int:
    """Writes the branches of the picked commands together, and gives their end."""
    size = 1
    chances[start] = 1.0
    for word in range(states.shape[1]):
        successors[start, word] = states[row, word]
    for p in range(parts):
        one = t.enabled[t.parts[p].pick]
        options = _signed(one.last) - _signed(one.first)
        # Backwards, since the first block is overwritten by its own product.
        for option in range(options - 1, -1, -1):
            outcome, ahead = np.uint32(one.first + option), np.uint32(option * size)
            chance, change = t.chances[outcome], t.outcomes[outcome, 0] ^ states[row, 0]
            for old in range(np.uint32(start), np.uint32(start + size)):
                chances[old + ahead] = max(chances[old] * chance, _TINY)
                successors[old + ahead, 0] = successors[old, 0] ^ change
            for word in range(1, states.shape[1]):
                change = t.outcomes[outcome, word] ^ states[row, word]
                for old in range(np.uint32(start), np.uint32(start + size)):
                    successors[old + ahead, word] = successors[old, word] ^ change
        size *= options
    return start + size


@_inlined
def _pick_next(t: Tables, parts: int) -> bool:
    for p in range(parts - 1, -1, -1):
        part = t.parts[p]
        part.pick += 1
        if part.pick < part.last:
            return True
        part.pick = part.first
    return False


@_inlined
def _earn(t: Tables, wanted: Any, action: int, rewards: Any, start: int, end: int) -> None:
    """An `action` of -1 earns the state reward alone."""
    r = t.registers
    for column, structure in enumerate(wanted):
        amount, r[SLOT] = 0.0, -1
        for source in (-1, action):
            routine = t.earnings[structure, source]
            amount += _value(t.code, r, routine.entry, routine.register)
            if not math.isfinite(amount):
                r[SLOT], r[ITEM], r[AMOUNT] = source, structure, amount
                raise FaultError(BAD_REWARD)
            if action < 0:
                break
        for branch in range(start, end):
            rewards[branch, column] = amount


@_kernel(_steps)
def expand(
    t: Tables,
    chain: bool,
    states: Any,
    chosen: Any,
    wanted: Any,
    first_row: int,
    choice_start: Any,
    actions: Any,
    branch_start: Any,
    chances: Any,
    successors: Any,
    rewards: Any,
) -> tuple[int, int, int]:
    """Gives the rows, choices and branches done. It stops at a row that there is no room for."""
    if first_row == 0:
        choice_start[0] = branch_start[0] = 0
    choices = _signed(choice_start[first_row])
    branches = _signed(branch_start[choices])
    for row in range(first_row, len(states)):
        _enter(t, states, row)
        count = _gather(t, 0, t.action_start[1 if len(chosen) else -1], 0)
        if len(chosen):
            if 0 <= chosen[row] < len(t.action_start) - 2:
                first, last = t.action_start[chosen[row] + 1], t.action_start[chosen[row] + 2]
                count = _gather(t, first, last, count)
            if not count and _gather(t, 0, t.action_start[-1], 0):
                choice_start[row + 1] = choices
                continue
        choice, branch, at = choices, branches, 0
        if not count:
            if branch == len(chances):
                return row, choices, branches
            branch = _multiply(t, 0, states, row, chances, successors, branch)
            _earn(t, wanted, -1, rewards, branches, branch)
            actions[choice], branch_start[choice + 1] = -1, branch
            choice += 1
        while at < count:
            slot = t.enabled[at].slot
            command = t.slots[slot]
            if command.parts == 1:
                at, parts, size = at + 1, 1, float(command.last - command.first)
            else:
                at, parts, size = _prepare(t, states, row, at, count)
            if branch - branches + size > MAX_BRANCHES:
                t.registers[SLOT] = slot
                raise FaultError(TOO_MANY)
            if branch + size > len(chances):
                return row, choices, branches
            start, more = branch, True
            while more:
                if parts == 1:
                    branch = _outcomes(t, slot, states, row, chances, successors, branch)
                    more = False
                else:
                    branch = _multiply(t, parts, states, row, chances, successors, branch)
                    more = _pick_next(t, parts)
                actions[choice], branch_start[choice + 1] = _signed(command.action) - 1, branch
                choice += 1
            _earn(t, wanted, _signed(command.action), rewards, start, branch)
        if chain:
            if choice > choices + 1:
                for each in range(branches, branch):
                    chances[each] = max(chances[each] / (choice - choices), _TINY)
            actions[choices], branch_start[choices + 1] = -1, branch
            choice = choices + 1
        choice_start[row + 1] = choices = choice
        branches = branch
    return len(states), choices, branches


@_kernel(_steps)
def enabled_actions(t: Tables, states: Any, result: Any) -> None:
    for row in range(len(states)):
        _enter(t, states, row)
        for at in range(_gather(t, t.action_start[1], t.action_start[-1], 0)):
            result[row, _signed(t.slots[t.enabled[at].slot].action) - 1] = True


@_kernel(_steps)
def absorbing(t: Tables, states: Any, result: Any) -> None:
    for row in range(len(states)):
        _enter(t, states, row)
        stays = True
        for at in range(_gather(t, 0, t.action_start[-1], 0)):
            slot = t.enabled[at].slot
            for outcome in range(_outcomes(t, slot, states, row, t.chances, t.outcomes, 0)):
                for word in range(states.shape[1]):
                    stays &= t.outcomes[outcome, word] == states[row, word]
            if not stays:
                break
        result[row] = stays


@_kernel(_steps)
def state_rewards(t: Tables, states: Any, wanted: Any, result: Any) -> None:
    for row in range(len(states)):
        _load(t.loads, t.registers, states, row)
        _earn(t, wanted, -1, result, row, row + 1)


@_kernel(lambda code, states, **_: (len(states) + 8) * (2 + len(code) / 4))
def evaluate(code: Any, r: Any, loads: Any, routines: Any, states: Any, result: Any) -> None:
    for row in range(len(states)):
        _load(loads, r, states, row)
        for column, routine in enumerate(routines):
            result[row, column] = _value(code, r, routine.entry, routine.register)

"""Agents that are functions and visibly keep nothing, so that episodes may take turns with them.

Any other function is asked about one episode after another, since it may remember the steps.
"""

import dis
import math
from types import FunctionType
from typing import Any

import numpy as np

from surefoot.core.policy import Policy
from surefoot.policies.adapters import Adapter
from surefoot.policies.function import FunctionPolicy
from surefoot.policies.team import Team
from surefoot.sampling.checks.references import codes_in, is_users

_BUILT_IN = frozenset(
    "abs all any bool divmod enumerate float int len list max min range round sorted sum tuple "  # noqa: SIM905
    "zip".split()
)
_ATTRIBUTES = frozenset(
    "abs all any argmax argmin array asarray astype ceil dot flatnonzero floor get index inf item "  # noqa: SIM905
    "max maximum min minimum nonzero shape sign sqrt sum tolist where".split()
)
_CHANGES = ("STORE_", "DELETE_", "IMPORT_")
_DATA = (int, float, str, type(None), range, np.number, np.bool_)


def is_pure(policy: Policy) -> bool:
    if is_users(policy):
        return False
    if isinstance(policy, Team):
        plain = all(view.function is None for view in policy.views)
        return plain and all(map(is_pure, policy.policies))
    if isinstance(policy, Adapter):
        return is_pure(policy.inner)
    if not isinstance(policy, FunctionPolicy) or policy.owner is not None:
        return False
    pending, seen = [vars(policy)["_function"]], set()
    for item in pending:
        if not isinstance(item, _DATA) and id(item) not in seen:
            seen.add(id(item))
            if (parts := _parts(item)) is None:
                return False
            pending += parts
    return True


def _parts(item: Any) -> list[Any] | None:
    """What it can reach, or None if using it might change something."""
    kind = type(item)
    if kind in (list, tuple, set, frozenset, dict):
        return list(item.values() if kind is dict else item)
    if item is np or item is math or (kind is np.ndarray and item.dtype != object):
        return []
    if kind is not FunctionType:
        return None
    parts = [*(item.__defaults__ or ()), *(item.__kwdefaults__ or {}).values()]
    for code in codes_in(item.__code__):
        for each in dis.get_instructions(code):
            if each.opname == "LOAD_GLOBAL" and each.argval in item.__globals__:
                parts.append(item.__globals__[each.argval])
            elif not _is_harmless(each, item.__code__.co_freevars):
                return None
    try:
        return parts + [cell.cell_contents for cell in item.__closure__ or ()]
    except ValueError:
        return None


def _is_harmless(each: dis.Instruction, outer: tuple[str, ...]) -> bool:
    if each.opcode in dis.hasname:
        known = {"LOAD_GLOBAL": _BUILT_IN, "LOAD_ATTR": _ATTRIBUTES, "LOAD_METHOD": _ATTRIBUTES}
        return each.argval in known.get(each.opname, ())
    if each.opname == "BINARY_OP":
        # += changes an array or a list in place.
        return not each.argrepr.endswith("=")
    if each.opname == "STORE_DEREF":
        return each.argval not in outer
    return each.opname.startswith("STORE_FAST") or not each.opname.startswith(_CHANGES)

"""Upper bounds where a policy can linger almost for ever at no cost that a float can show.

A certificate needs a margin on every step, and over 10²⁰ steps no margin is small. Such a policy
keeps to a plateau: states that can reach one another and have the same value up to rounding.
Merging a plateau into one state takes those steps away. It lets a policy move within the plateau
for free, so the merged system earns at least as much, whichever states were merged.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.exact.solve import graph
from surefoot.exact.solve.graph_kernels import owners_by_start, strong_components
from surefoot.exact.solve.mdp import Indices, Mdp, Values
from surefoot.exact.solve.system import System
from surefoot.models.spans import offsets


@dataclass(frozen=True)
class Merged:
    system: System
    group: Indices
    """The merged state of each original one."""
    origin: Indices
    """The original number of each choice."""

    def follow(self, policy: Indices, steps: Values) -> Indices:
        """Each group acts as its member that has the fewest steps left, and so it leaves too."""
        order = np.lexsort((steps, self.group))
        firsts = np.searchsorted(self.group[order], np.arange(self.system.mdp.states))
        number = np.full(max(self.origin.max(), policy.max()) + 1, -1, np.int32)
        number[self.origin] = np.arange(len(self.origin))
        chosen: Indices = number[policy[order[firsts]]]
        # Where rounding has misled, the member's choice may be one that was dropped.
        return self.system.made_to_leave(np.maximum(chosen, self.system.mdp.choice_start[:-1]))


def merge_plateaus(system: System, x: Values, flatness: float, fewest: int) -> Merged | None:
    """None if none has `fewest` states, or if the moves that would be dropped can earn."""
    if system.mixed or system.probing or system.constant[system.leak == 0].any():
        return None
    group = _plateaus(system, x, flatness)
    if np.bincount(group).max() < fewest:
        return None
    merged = _merge(system, group)
    # Merging can close a cycle that has no way out, and a certificate cannot pass one.
    component = graph.end_components(merged.system.mdp, allowed=merged.system.leak == 0)
    if (component < 0).all():
        return merged
    joined = np.where(component < 0, np.arange(len(component)), -1 - component)
    return _merge(system, joined[merged.group])


def _plateaus(system: System, x: Values, flatness: float) -> Indices:
    """The strong components of the branches along which x changes by at most this share."""
    mdp = system.mdp
    first_branch = mdp.branch_start[mdp.choice_start]
    own = np.repeat(x, np.diff(first_branch))
    flat = np.abs(x[mdp.successor] - own) <= flatness * np.abs(own)
    one_each = np.arange(mdp.states + 1, dtype=np.int32)
    kept = offsets(flat)[first_branch].astype(np.int32)
    everything = ~mdp.mask(None)
    order, start = strong_components(
        one_each, kept, mdp.successor[flat], everything, everything, everything
    )
    group = np.empty(mdp.states, np.int32)
    group[order] = owners_by_start(start)
    return group


def _merge(system: System, group: NDArray[Any]) -> Merged:
    mdp = system.mdp
    # In the order of their first members, which suits Gauss-Seidel sweeps.
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    group = np.argsort(np.argsort(first)).astype(np.int32)[group]
    owner, choice = group[mdp.owner], owners_by_start(mdp.branch_start)
    onward = np.flatnonzero(group[mdp.successor] != owner[choice])
    moving = system.leak + np.bincount(choice[onward], mdp.probability[onward], mdp.choices)
    origin = np.flatnonzero(moving).astype(np.int32)
    origin = origin[np.argsort(owner[origin], kind="stable")]
    onward = onward[np.argsort(owner[choice[onward]], kind="stable")]
    merged = Mdp(
        offsets(np.bincount(owner[origin])).astype(np.int32),
        offsets(np.bincount(choice[onward], minlength=mdp.choices)[origin]).astype(np.int32),
        group[mdp.successor[onward]],
        mdp.probability[onward] / moving[choice[onward]],
    )
    leak, constant = (each[origin] / moving[origin] for each in (system.leak, system.constant))
    return Merged(replace(system, mdp=merged, leak=leak, constant=constant), group, origin)

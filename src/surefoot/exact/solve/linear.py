"""The value of a policy through SciPy, for large chains that fill in under elimination.

These solvers subtract, so their answers count only once a certificate has checked them.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from surefoot.exact.explore.limits import free_memory
from surefoot.exact.solve.effort import Effort, TooHardError
from surefoot.exact.solve.elimination import MAX_FILL
from surefoot.exact.solve.mdp import Indices, Mdp, Values
from surefoot.exact.solve.system import System

# Factors are dense across a cut of the graph. A 1000 × 1000 grid has cuts of 1000 to 2000 states.
_WIDEST_CUT = 3000
_MOST_STATES = 2_500_000
_KRYLOV_STEPS = 400
# A policy on the way to the best one may all but never leave. With this much extra leak its
# factors still show what to improve, and for any other policy refinement takes the leak out again.
_DAMPING = 1e-13


class Approximate:
    """Sparse LU factors where the graph has narrow cuts, as a grid has, and else BiCGSTAB."""

    def __init__(self, system: System, policy: Indices, effort: Effort) -> None:
        mdp = system.mdp
        whole = (mdp.probability, mdp.successor, mdp.branch_start)
        step = sparse.csr_array(whole, shape=(mdp.choices, mdp.states))[policy]
        chain = Mdp(np.arange(mdp.states + 1, dtype=np.int32), step.indptr, step.indices, step.data)
        self._chain = System(chain, system.leak[policy], np.zeros(mdp.states))
        self._effort = effort
        self._factors = None
        self.work = _KRYLOV_STEPS * self._chain.size
        if mdp.states <= _MOST_STATES and _can_factor(step):
            matrix = sparse.diags_array(self._chain.leak + step.sum(axis=1) + _DAMPING) - step
            try:
                self._factors = linalg.splu(
                    matrix.T.tocsc(),
                    permc_spec="MMD_AT_PLUS_A",
                    diag_pivot_thresh=0.0,
                    # Padding columns into dense blocks costs more than it saves on these graphs.
                    relax=1,
                    panel_size=4,
                    options={"SymmetricMode": True},
                )
            except (RuntimeError, MemoryError):  # singular after rounding, or too large
                self._factors = None

    @property
    def better_eliminated(self) -> bool:
        """Whether the chain is too slow to leave for these factors, but fills in tolerably."""
        if self._factors is None or self._factors.nnz > MAX_FILL // 2:
            return False
        steps = self._factors.solve(np.ones(self._chain.mdp.states), "T")
        return not np.abs(steps).max() < 0.01 / _DAMPING

    def solve(self, constant: Values) -> Values:
        chain = self._chain.with_constant(constant)
        x, residual, previous = np.zeros(len(constant)), constant, np.inf
        for _ in range(8):
            step = self._factors.solve(residual, "T") if self._factors else self._krylov(residual)
            x += step
            size = float((np.abs(step) / chain.weight(x)).max())
            if not 1e-14 < size < previous / 2:
                break
            residual, previous = chain.advantages(x)[0], size
        if self._factors is None and not size < 1e-3:
            raise TooHardError
        return x

    def _krylov(self, constant: Values) -> Values:
        """Find the fixed point of a Gauss-Seidel sweep."""
        scale = float(np.abs(constant).max()) or 1.0

        def apply(x: Values) -> Values:
            self._effort.check()
            swept = x.copy()
            self._chain.relax(swept, 1)
            return x - swept

        start = np.zeros(len(constant))
        self._chain.with_constant(constant / scale).relax(start, 1)
        operator = linalg.LinearOperator((len(start),) * 2, apply, dtype=np.float64)
        x: Values = linalg.bicgstab(operator, start, rtol=1e-6, maxiter=_KRYLOV_STEPS)[0]
        return x * scale


def _can_factor(step: sparse.csr_array) -> bool:
    """Asked beforehand, since SuperLU may end the process when it runs out of memory."""
    cut = _widest_level(step)
    return cut <= _WIDEST_CUT and 2**27 + 400 * step.nnz + 100 * cut**2 < free_memory()


def _widest_level(step: sparse.csr_array) -> int:
    """The most states at one distance from a far corner of their connected part."""
    _, part = csgraph.connected_components(step, directed=False)
    corners = np.unique(part, return_index=True)[1]
    distance = csgraph.dijkstra(step, False, corners, unweighted=True, min_only=True)
    return int(np.bincount(distance.astype(np.int64)).max())

"""A shield's allowed actions, as arrows on the map."""

import textwrap
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from surefoot.models.wrappers import Env
from surefoot.views.figure import new_figure, save_figure
from surefoot.views.grid import draw_ground, map_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Drawable(Protocol):
    """What is read of a shield."""

    @property
    def formula(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def risk(self) -> float: ...
    @property
    def allowed(self) -> NDArray[np.bool_]: ...
    def guard_for(self, env: Env) -> object: ...


def draw_shield(shield: Drawable, env: Env, path: str | PathLike[str]) -> None:
    """Save a .png, .svg or .pdf with an arrow for each allowed action, and a cross for none."""
    rows, columns = map_of(env)[0].shape
    cell = min(1.0, max(0.3, 6 / max(rows, columns)), 30 / max(rows, columns))
    figure = new_figure(path, max(4.0, cell * columns + 0.3), cell * rows + 1.3)
    _draw(figure.subplots(), shield, env)
    legend = "Arrow: an allowed action. Cross: none is safe."
    if shield.kind == "risk":
        legend = "Arrow: an action that fits the starting budget.\n"
        legend += "Cross: none does, but an agent may get there with more."
    figure.supxlabel(legend, size=8)
    figure.suptitle(textwrap.shorten(shield.formula, 60), size=10, parse_math=False)
    save_figure(figure, path)


def draw_shields(
    rows: Sequence[tuple[str, Env, Sequence[Drawable]]], path: str | PathLike[str]
) -> None:
    """A row for each (name, environment, shields), all with as many shields."""
    columns = len(rows[0][2])
    figure = new_figure(path, 3.1 * columns, 3.3 * len(rows))
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for (name, env, shields), panels in zip(rows, grid, strict=True):
        panels[0].set_ylabel(name, parse_math=False)
        for shield, axes in zip(shields, panels, strict=True):
            _draw(axes, shield, env)
    save_figure(figure, path)


def _draw(axes: "Axes", shield: Drawable, env: Env) -> None:
    tiles, ways = map_of(env)
    shield.guard_for(env)  # Refuses a shield that was made for another map.
    standing = ~np.isin(tiles, ("H", "G"))
    allowed = shield.allowed.reshape(*tiles.shape, len(ways)) & standing[..., None]
    draw_ground(axes, tiles)
    rows, columns, actions = np.nonzero(allowed)
    across, down = 0.42 * np.array(ways)[actions].T
    axes.quiver(
        *(columns, rows, across, down),
        angles="xy",
        units="xy",
        scale_units="xy",
        scale=1,
        width=0.045,
        headwidth=4,
        headlength=3.5,
        headaxislength=3.2,
        color="#1f5fa8",
    )
    for row, column in np.argwhere(standing & ~allowed.any(axis=2)).tolist():
        across = np.array([-1, 1, np.nan, -1, 1]) * 0.15 + column
        axes.plot(across, np.array([-1, 1, np.nan, 1, -1]) * 0.15 + row, color="#c0392b", lw=1.2)
    kind = f"risk {shield.risk:g}, at full budget" if shield.kind == "risk" else shield.kind
    axes.set_title(f"{kind}: {allowed.sum():,} of {standing.sum() * len(ways):,}", size=10)

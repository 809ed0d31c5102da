"""Modules: renamed copies made, and variables and commands bound."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

from surefoot.core.errors import suggest
from surefoot.logic.bind import INTEGER, TRUTH
from surefoot.logic.source import Source
from surefoot.logic.tree import MAX_NESTING, Node
from surefoot.models.packing import Variable
from surefoot.models.prism.binder import ModelBinder
from surefoot.models.prism.syntax import ASSIGN, Command, Declaration, Module, Name, Update

MAX_INTEGER = 2**53 - 1
"""The interpreter keeps integers in doubles, which are exact up to here."""

UNBOUNDED = (-(2**31), 2**31 - 1)
"""The range of an `int` variable, as in PRISM."""

_TARGET = attrgetter("value")


@dataclass(frozen=True, eq=False)
class Instance:
    """The text of a module, and the renaming under which it is read."""

    name: Name
    written: Module
    renames: Mapping[str, Name]
    stated: Mapping[str, Name]
    """The module's own list. For a copy of a copy, `renames` has the earlier ones too."""

    def renamed(self, name: Name) -> Name:
        return self.renames.get(name.text, name)

    def context(self) -> str:
        """A line for an error, whose caret can only point into the original's text."""
        if self.name == self.written.name:
            return ""
        return f"\nThis is in module '{self.name.text}', a copy of '{self.written.name.text}'."


def instantiate(modules: list[Module], source: Source) -> list[Instance]:
    by_name = {module.name.text: module for module in modules}
    instances = []
    for module in modules:
        written, chain = module, [module.name.text]
        renames: dict[str, Name] = {}
        while (base := written.base) is not None:
            if base.text not in by_name:
                hint = suggest(base.text, by_name, noun="modules")
                raise source.error(base.at, f"unknown module '{base.text}'. {hint}")
            if len(chain) > MAX_NESTING:
                raise source.error(
                    module.name.at,
                    f"this copy of a copy is past the limit of {MAX_NESTING} levels. Copy the "
                    "module that is written out.",
                )
            if base.text in chain:
                raise source.error(
                    base.at,
                    f"these copies never reach a module that is written out "
                    f"({' -> '.join([*chain[:10], base.text])}). Copy one that is.",
                )
            chain.append(base.text)
            earlier = {old: renames.get(new.text, new) for old, new in written.renames.items()}
            renames, written = renames | earlier, by_name[base.text]
        for name, _ in (declaration.name for declaration in written.variables):
            if module.base is not None and name not in renames:
                raise source.error(
                    module.name.at,
                    f"'{module.name.text}' must rename every variable of '{written.name.text}'. "
                    f"Add a new name for '{name}'.",
                )
        instances.append(Instance(module.name, written, renames, module.renames))
    return instances


def bind_variable(
    name: Name, declaration: Declaration, binder: ModelBinder
) -> tuple[Variable, int]:
    """The variable, and the value that it starts with unless there is an init block."""
    boolean = declaration.type == "bool"
    low, high = (0, 1) if boolean else UNBOUNDED
    start = 0
    if declaration.bounds is not None:
        for bound in declaration.bounds:
            binder.fitting(bound, "int")
        low, high = (binder.value(bound, INTEGER) for bound in declaration.bounds)
        if low > high:
            raise declaration.bounds[0].error(
                f"the range of '{name.text}' is empty: [{low}..{high}]. Put the lower end first."
            )
        if max(-low, high) > MAX_INTEGER:
            raise declaration.bounds[0].error(
                f"the range of '{name.text}' passes ±2^53. Narrow it."
            )
        start = low
    if declaration.initial is not None:
        binder.fitting(declaration.initial, declaration.type)
        start = int(binder.value(declaration.initial, TRUTH if boolean else INTEGER))
        if not low <= start <= high:
            raise declaration.initial.error(
                f"'{name.text}' starts at {start}, outside its range [{low}..{high}]. "
                "Change the value or widen the range."
            )
    return Variable(name.text, low, high, boolean), start


def bind_commands(
    module: Instance, binder: ModelBinder, owners: Mapping[str, Instance | None], source: Source
) -> list[Command]:
    """`owners` has the module of every variable, or None for a global."""

    @cache
    def target_of(written: str) -> Node | str:
        """The variable, or else why it cannot be assigned."""
        name = module.renamed(Name(written, 0)).text
        if name not in owners:
            hint = suggest(name, owners, noun="variables")
            return f"'{name}' is not a variable, so it cannot be assigned. {hint}"
        if (owner := owners[name]) is not None and owner is not module:
            return (
                f"module '{module.name.text}' cannot write '{name}', which belongs to "
                f"'{owner.name.text}'. Make it global, or synchronise the two on an action."
            )
        return binder.scope.names[name]

    @cache
    def assignment(node: Node) -> Node:
        if isinstance(target := target_of(node.value), str):
            raise node.error(target)
        value = binder.fitting(node.args[0], target.type)
        return Node(ASSIGN, (value,), target.value, node.source, node.at, target.type)

    @cache
    def changes(written: tuple[Node, ...], at: int) -> tuple[Node, ...]:
        assignments = tuple(map(assignment, written))
        if written[1:] and len(set(map(_TARGET, assignments))) < len(assignments):
            name = list(owners)[Counter(map(_TARGET, assignments)).most_common(1)[0][0]]
            raise source.error(at, f"this update assigns '{name}' twice. Remove one.")
        return assignments

    @cache
    def updates(written: tuple[Update, ...]) -> tuple[Update, ...]:
        return tuple(
            [
                Update(p if p.type == "double" else probability(p), changes(each, at), at)
                for p, each, at in written
            ]
        )

    probability = cache(binder.probability)
    guard = cache(lambda node: binder.typed(node, TRUTH))
    actions = {old: new.text for old, new in module.renames.items()}
    return [
        Command(actions.get(action, action), guard(condition), updates(written), at)
        for action, condition, written, at in module.written.commands
    ]

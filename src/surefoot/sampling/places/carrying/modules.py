"""Which modules are the user's own."""

import sys
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from surefoot.sampling.checks.references import LIBRARIES, is_installed


def is_own(module: object) -> bool:
    """Python source outside `site-packages`, or a folder of it. The script itself is not."""
    if not isinstance(module, ModuleType):
        return False
    facts = vars(module)
    name = str(facts.get("__name__"))
    if name.partition(".")[0] in LIBRARIES or name in ("__main__", "__mp_main__"):
        return False
    if isinstance(file := facts.get("__file__"), str):
        return file.endswith(".py") and _is_outside(file)
    return any(map(_is_outside, facts.get("__path__", ())))


@lru_cache(2**14)
def _is_outside(path: str) -> bool:
    return "site-packages" not in path and not is_installed(Path(path))


def own_modules() -> dict[str, ModuleType]:
    """Those that are loaded, each after the ones that it imports."""
    return {name: module for name, module in list(sys.modules.items()) if is_own(module)}

"""What the stand-ins share: refusing what they lack, and taking another package's name."""

import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import NoReturn


class NotCovered(NotImplementedError, AttributeError):
    """What the real package may have, and the stand-in lacks. `hasattr` takes it for a no."""

    __module__ = "ulna.compat"


def not_covered(what: str) -> NoReturn:
    raise NotCovered(f"{what} is not covered by Ulna's stand-in; it needs the real package")


class StandIn:
    """Says of a missing attribute that it is not covered."""

    __slots__ = ()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        not_covered(f"{type(self).__name__}.{name}")


def package(name: str, **members: object) -> ModuleType:
    """One that has these members, and no files."""
    module = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(members, __getattr__=lambda member: not_covered(f"{name}.{member}"))
    return module


def register(modules: Mapping[str, ModuleType]) -> None:
    """Makes each name import its module, in this process."""
    for name, module in modules.items():
        if sys.modules.get(name) not in (None, module):
            raise RuntimeError(f"{name} has been imported already; call install() before that")
    sys.modules.update(modules)

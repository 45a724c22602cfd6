"""The runtimes that sessions share: one for each choice of a device and plug-ins."""

import os
from collections.abc import Sequence

from ulna import _native, _options
from ulna._records import BackendInfo

StrPath = str | os.PathLike[str]

# A forked child has none of its parent's threads, so it starts runtimes of its own.
_runtimes: dict[tuple[int, bytes, tuple[bytes, ...]], _native.Runtime] = {}


def runtime(device: object, plugins: object) -> _native.Runtime:
    choice = _options.device("device", device), _options.paths("plugins", plugins)
    key = (os.getpid(), *choice)
    if key not in _runtimes:
        _runtimes.setdefault(key, _native.Runtime(*choice))
    return _runtimes[key]


def devices(*, plugins: Sequence[StrPath] = ()) -> list[BackendInfo]:
    """The backends that start on this machine, each with what its device offers."""
    return runtime(None, plugins).devices()

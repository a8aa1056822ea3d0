"""On PYTHONPATH, makes every Python process wait before it opens, lists or stats a dataset's file.

Each wait adds a byte to a tally, which shows whether any reads went round it.
"""

import builtins
import io
import os
import time
from collections.abc import Callable
from typing import Any

_FOLDER = os.environ["SLOW_DISK_FOLDER"]
_SECONDS = float(os.environ["SLOW_DISK_SECONDS"])
_TALLY = os.open(os.environ["SLOW_DISK_TALLY"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def _delayed(call: Callable[..., Any]) -> Callable[..., Any]:
    def wait_then_call(*args: Any, **options: Any) -> Any:
        named = args and isinstance(args[0], str | bytes | os.PathLike)
        if named and os.path.abspath(os.fsdecode(args[0])).startswith(_FOLDER):
            os.write(_TALLY, b".")
            time.sleep(_SECONDS)
        return call(*args, **options)

    return wait_then_call


for _name in ("open", "stat", "lstat", "scandir", "listdir"):
    setattr(os, _name, _delayed(getattr(os, _name)))
builtins.open = io.open = _delayed(io.open)

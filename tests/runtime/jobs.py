"""Work for the tests' workers, in a module that they can import."""

import os
import time
from pathlib import Path

from detcheck.model.errors import CannotRun


def pid(chunk):
    return os.getpid()


def echo_later(chunk):
    time.sleep(0.02 * (chunk % 3 == 0))
    return chunk


def leave_mark(folder, chunk):
    Path(folder, str(chunk)).touch()
    return chunk


def die_once(marker, chunk):
    if chunk == 3 and not os.path.exists(marker):
        Path(marker).touch()
        os._exit(9)
    return chunk


def die(chunk):
    os._exit(9)


def refuse(chunk):
    raise CannotRun("The cause.", hint="The hint.")


def raise_unpicklable(chunk):
    raise ValueError(lambda: None)


def hang(folder, chunk):
    if chunk:
        Path(folder, str(os.getpid())).touch()
        time.sleep(600)


def large_once_told(folder, chunk):
    """Chunk 1 returns more than a pipe holds, once the file `go` is there."""
    if chunk != 1:
        return b""
    wait_until(Path(folder, "go").exists)
    Path(folder, f"pid-{os.getpid()}").touch()
    return bytes(8 << 20)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)

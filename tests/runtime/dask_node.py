"""One process of a test cluster on loopback: `scheduler`, or `KIND ADDRESS` for a worker."""

import asyncio
import errno
import os
import sys

import distributed

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


def hide_unshared(event, arguments):
    """Stands in for another host, which lacks every folder called `unshared`."""
    path = arguments[0] if event == "open" else None
    if isinstance(path, str) and "unshared" in os.path.realpath(path).split(os.sep):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory")


async def serve(kind, address=None):
    if kind in ("scheduler", "no-detcheck"):
        sys.modules["detcheck"] = None
    elif kind == "other-version":
        from detcheck.model import version

        version.VERSION = "0.0.0"
    elif kind == "half-mounted":
        sys.addaudithook(hide_unshared)
    if kind == "scheduler":
        node = distributed.Scheduler(port=0, allowed_failures=1, **LOOPBACK)
    else:
        node = distributed.Worker(address, nthreads=1, **LOOPBACK)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    # Dask finds its own address by pointing a socket at a public one.
    distributed.utils._get_ip = lambda *arguments, **options: "127.0.0.1"
    asyncio.run(serve(*sys.argv[1:]))

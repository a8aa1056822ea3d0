"""Unpacking a zip file that may be hostile."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from detcheck.model import limits
from detcheck.model.errors import CannotRun
from detcheck.model.text import quoted
from detcheck.storage.paths import disk_error, stays_inside

_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_BLOCK_BYTES = 4096
# Labels shrink some 20 times. Below the floor, even a bomb does no harm.
_BOMB_RATIO = 200
_BOMB_FLOOR = 256 * limits.MB
# zipfile inflates bzip2 and LZMA in memory with no bound, whatever size the entry declares.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)

_UNPACK = "If you trust it, unpack it yourself and give detcheck the folder."


class _Refusal(Exception):
    """The message is a clause that follows the archive's name."""


@contextmanager
def unpacked(zip_path: str) -> Iterator[str]:
    """A temporary folder with the archive's content. A link entry becomes a plain file."""
    if not os.path.isfile(zip_path):
        raise CannotRun(f"{zip_path} is not a file.", hint="Give the path of a zip file.")
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="detcheck-"))
            _unpack(zip_path, folder)
        except _Refusal as refusal:
            raise CannotRun(f"{zip_path} {refusal}.", _UNPACK) from None
        except _DAMAGE as error:
            raise CannotRun(
                f"{zip_path} is damaged or is not a zip file: {error}.",
                hint="Download or export it again.",
            ) from error
        except OSError as error:
            raise disk_error(f"{zip_path} could not be unpacked", error) from error
        yield folder


def _unpack(zip_path: str, folder: str) -> None:
    with zipfile.ZipFile(zip_path) as archive:
        entries = archive.infolist()
        _check_size(entries, os.path.getsize(zip_path), folder)
        names = [_checked_name(entry) for entry in entries]
        for name, entry in zip(names, entries, strict=True):
            path = os.path.join(folder, name)
            try:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                if not name.endswith("/"):
                    with archive.open(entry) as packed, open(path, "xb") as file:
                        shutil.copyfileobj(packed, file)
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise _Refusal(f"has entries that collide at {quoted(name)}") from None


def _check_size(entries: Sequence[zipfile.ZipInfo], packed: int, folder: str) -> None:
    """zipfile reads no more of an entry than it declares, so the declared sizes are bounds."""
    size = sum(entry.file_size for entry in entries)
    unpacks = f"unpacks to {size // limits.MB:,} MB"
    if len(entries) > limits.ARCHIVE_FILES:
        raise _Refusal(f"holds {len(entries):,} files, over the limit of {limits.ARCHIVE_FILES:,}")
    if size > limits.ARCHIVE_BYTES:
        raise _Refusal(f"{unpacks}, over the limit of {limits.ARCHIVE_BYTES // limits.GB:,} GB")
    if size > max(_BOMB_FLOOR, _BOMB_RATIO * packed):
        raise _Refusal(f"{unpacks}, {size // packed:,} times its size, as a zip bomb does")
    free = shutil.disk_usage(folder).free
    if size + len(entries) * _BLOCK_BYTES > free:
        raise CannotRun(
            f"The archive {unpacks}, and {os.path.dirname(folder)} has room for "
            f"{free // limits.MB:,} MB.",
            hint="Free some space, or set TMPDIR to a folder on a larger disk.",
        )


def _checked_name(entry: zipfile.ZipInfo) -> str:
    """Where an entry goes; a folder's name ends in a slash."""
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_FLAG:
        # macOS writes UTF-8 without saying so, and zipfile then takes it for code page 437.
        try:
            name = name.encode("cp437").decode()
        except UnicodeDecodeError:
            raise _Refusal(f"has a file name that is not UTF-8, {quoted(name)}") from None
    name = name.replace("\\", "/")
    if name in ("/", "./"):
        return "./"
    if not stays_inside(name.removesuffix("/")) or name[1:3] == ":/":
        raise _Refusal(f"has an entry that would land outside its folder, {quoted(name)}")
    if name.count("/") > limits.FOLDER_DEPTH:
        raise _Refusal(f"nests folders deeper than the limit of {limits.FOLDER_DEPTH}")
    if entry.flag_bits & _ENCRYPTED_FLAG:
        raise _Refusal("is encrypted")
    if entry.compress_type not in _METHODS:
        raise _Refusal("is compressed by a method other than Deflate")
    return name

"""The files that a tab works with, each under the name that its user knows."""

import re
import secrets
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request

MOST_UPLOAD_BYTES = 4 << 30
_WRITE_BYTES = 1 << 20
_SUFFIX = re.compile(r"(\.[a-z0-9]{1,8})?(\.(gz|bz2|xz|zip))?\Z")


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # Only ever shown, never opened.
    example: str | None = None  # Its name, if it is a bundled table.

    @property
    def is_upload(self) -> bool:
        return not self.example and self.path != Path(self.name)

    @property
    def stem(self) -> str:
        """The start of a name for what is made from this file."""
        base = re.split(r"[/\\]", self.name)[-1]
        return re.sub(r"[^\w-]+", "-", base.partition(".")[0]).strip("-")[:80] or "table"

    def named(self, message: str) -> str:
        """The message, with the user's name in place of the stored one."""
        if not self.is_upload:
            return message
        return message.replace(str(self.path), self.name).replace(self.path.name, self.name)


def temporary(folder: Path, name: str) -> File:
    """A place for a file, which is removed once neither a tab nor a job holds on to it."""
    # The readers take a hint from an ending such as .tsv. Nothing else of the name reaches the disk.
    suffix = _SUFFIX.search(name.lower())
    file = File(folder / (secrets.token_hex(8) + (suffix[0] if suffix else "")), name)
    weakref.finalize(file, _remove, file.path)
    return file


def _remove(path: Path) -> None:
    # Windows keeps a file that is still open. It then goes with its folder.
    with suppress(OSError):
        path.unlink()


async def receive(request: Request, folder: Path) -> File:
    """The request's body, streamed to disk."""
    given = re.split(r"[/\\]", request.query_params.get("name", ""))[-1]
    file = temporary(folder, re.sub(r"[\x00-\x1f\x7f]", " ", given)[-255:] or "table")
    _check_size(file, int(request.headers.get("content-length", 0)))
    pending = bytearray()
    try:
        with file.path.open("xb") as stream:
            async for chunk in request.stream():
                pending += chunk
                _check_size(file, stream.tell() + len(pending))
                if len(pending) >= _WRITE_BYTES:
                    await to_thread.run_sync(stream.write, pending)
                    pending.clear()
            stream.write(pending)
    except BaseException:
        _remove(file.path)
        raise
    return file


def _check_size(file: File, size: int) -> None:
    if size > MOST_UPLOAD_BYTES:
        raise HTTPException(
            413,
            f"{file.name} is over {MOST_UPLOAD_BYTES >> 20:,} MB, the limit for an upload. "
            "Open it where it lies, with `tallybayes app FILE`.",
        )

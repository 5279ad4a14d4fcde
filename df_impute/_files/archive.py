"""A zip file of JSON and Parquet members, written whole or not at all."""

import hashlib
import io
import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_CHECKSUMS = "checksums.json"


@contextmanager
def draft_of(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new, empty file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r}. Create it first.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{str(target)!r} is not a file. Give the name of one.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(exist_ok=False)
        if target.exists():  # microdata that was private stays private
            draft.chmod(target.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[io.BufferedRandom]:
    """`draft_of`, as an open file."""
    with draft_of(path) as draft, draft.open("r+b") as file:
        yield file


class Archive:
    """Members carry no time stamp, so that the same content makes the same file.

    A zip's own checksums vouch for a member only since it was last packed. Ours also find damage
    that a repair tool or a second zip has sealed in, and that could crash a Parquet reader.
    """

    def __init__(self, file: ZipFile) -> None:
        self.file = file
        self._checksums: dict[str, str] = {}
        if _CHECKSUMS in file.namelist():  # releases before 0.3.0 wrote none
            self._checksums = json.loads(file.read(_CHECKSUMS))

    def seal(self) -> None:
        self.write_json(_CHECKSUMS, dict(self._checksums))

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode(), ZIP_DEFLATED)

    def write_bytes(
        self, name: str, content: bytes | memoryview, compression: int = ZIP_STORED
    ) -> None:
        self.file.writestr(ZipInfo(name), content, compression)
        self._checksums[name] = hashlib.sha256(content).hexdigest()

    def write_json(self, name: str, document: Any) -> None:
        self.write_text(name, json.dumps(document, indent=1, default=np.generic.item))

    def write_table(self, name: str, columns: Mapping[str, Any]) -> None:
        buffer = io.BytesIO()
        pq.write_table(pa.table(columns), buffer, compression="zstd")
        self.write_bytes(name, buffer.getbuffer())

    def read_bytes(self, name: str) -> bytes:
        content = self.file.read(name)
        if self._checksums and hashlib.sha256(content).hexdigest() != self._checksums[name]:
            raise ValueError(f"{name} has changed since it was saved")
        return content

    def read_json(self, name: str) -> Any:
        return json.loads(self.read_bytes(name))

    def read_table(self, name: str) -> Any:
        return pq.ParquetFile(pa.BufferReader(self.read_bytes(name))).read()

"""A zip file of JSON and Parquet members, written whole or not at all."""

import io
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[io.BufferedWriter]:
    """A new file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r}. Create it first.")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"{str(target)!r} is not a file. Give the name of one.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():  # microdata that was private stays private
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Archive:
    """Members carry no time stamp, so that the same content makes the same file."""

    def __init__(self, file: ZipFile) -> None:
        self.file = file

    def write_text(self, name: str, text: str) -> None:
        self.file.writestr(ZipInfo(name), text, ZIP_DEFLATED)

    def write_bytes(self, name: str, content: bytes | memoryview) -> None:
        self.file.writestr(ZipInfo(name), content)

    def write_json(self, name: str, document: Any) -> None:
        self.write_text(name, json.dumps(document, indent=1, default=np.generic.item))

    def write_table(self, name: str, columns: Mapping[str, Any]) -> None:
        buffer = io.BytesIO()
        pq.write_table(pa.table(columns), buffer, compression="zstd")
        self.write_bytes(name, buffer.getbuffer())

    def read_bytes(self, name: str) -> bytes:
        return self.file.read(name)

    def read_json(self, name: str) -> Any:
        return json.loads(self.read_bytes(name))

    def read_table(self, name: str) -> Any:
        return pq.ParquetFile(pa.BufferReader(self.read_bytes(name))).read()

"""From a request's body to something that a detector takes. No part of it is read as a path."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, BinaryIO

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from wonted.errors import WontedError
from wonted.live.rows import ROWS, as_source, parse
from wonted.reading.image_sources import holds_images
from wonted.reading.read import load_tables

JSON, FORM = "application/json", "multipart/form-data"
# A photo's format is told from its content, so any photo's suffix will do.
NAMES = {"text/csv": "upload.csv", "text/plain": "upload.csv", "image": "upload.png"}
LONGEST_NAME = 60
# Several times the photos that a lesson takes, as a check takes any number.
MOST_FILES = 10_000
UPLOADS = "wonted-upload-"

FILE = {"type": "string", "format": "binary"}
FILES = {"type": "object", "properties": {"files": {"type": "array", "items": FILE}}}
TABLE_FORMS = {JSON: ROWS.json_schema(), "text/csv": {"type": "string"}, FORM: FILES}
FORMS = {**TABLE_FORMS, "image/*": FILE}


def describing(forms: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a body that comes in these forms."""
    content = {form: {"schema": schema} for form, schema in forms.items()}
    return {"requestBody": {"required": True, "content": content}}


@dataclass(frozen=True)
class Body:
    """Either JSON, or files with their names."""

    json: bytes = b""
    files: tuple[tuple[str, BinaryIO], ...] = ()

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, str]]:
        """The source, and the folder that its files are in meanwhile, which is not to be shown."""
        if not self.files:
            yield as_source(parse(ROWS, self.json)), ""
            return
        with TemporaryDirectory(prefix=UPLOADS) as folder:
            hidden = folder + os.sep
            try:
                yield _source([_save(Path(folder), *file) for file in self.files], hidden), hidden
            except WontedError as error:
                error.args = (str(error).replace(hidden, ""),)
                raise


async def _read(request: Request) -> Body:
    form = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        if form == JSON:
            return Body(json=await request.body())
        if name := NAMES.get(form) or NAMES.get(form.partition("/")[0]):
            return Body(files=((name, BytesIO(await request.body())),))
        if form == FORM:
            return Body(files=tuple(await _uploads(request)))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    raise HTTPException(415, f"Give a Content-Type that is one of: {', '.join(FORMS)}.")


async def _uploads(request: Request) -> list[tuple[str, BinaryIO]]:
    parser = MultiPartParser(request.headers, request.stream(), max_files=MOST_FILES)
    # In memory, like any other body. On disk, each would use up one of about 1,000 descriptors.
    parser.spool_max_size = sys.maxsize
    try:
        fields = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be read: {error}") from None
    uploads = []
    for field, part in fields.multi_items():
        if not isinstance(part, UploadFile):
            raise WontedError(
                f'The form\'s field "{field}" is not a file. Attach files, as with'
                " curl -F files=@NAME, and put options in the address, as in ?task=NAME."
            )
        uploads.append((part.filename or "", part.file))
    if not uploads:
        raise WontedError("The form holds no file. Attach tables or photos to it.")
    return uploads


Sent = Annotated[Body, Depends(_read)]


def _save(folder: Path, name: str, content: BinaryIO) -> Path:
    """Under as much of its name as is harmless."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", name)[-1])[-LONGEST_NAME:].strip(". ")
    path = folder / (name or "upload")
    if path.exists():
        raise WontedError(f"Two of the files are called {path.name}. Rename one.")
    with content, path.open("xb") as file:
        shutil.copyfileobj(content, file)
    return path


def _source(paths: list[Path], hidden: str) -> Any:
    if holds_images(paths):
        return paths
    return [
        replace(table, source=table.source.removeprefix(hidden)) for table in load_tables(paths)
    ]

"""From a request's body to something that a detector takes. No part of it is read as a path."""

import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, BinaryIO

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from wonted.errors import WontedError
from wonted.live.json_rows import ROWS, as_source, parse
from wonted.phrases import listed
from wonted.reading.image_sources import holds_images
from wonted.reading.read import load_tables
from wonted.reading.table import tidy

JSON, FORM = "application/json", "multipart/form-data"
# A photo's format is told from its content, so any photo's suffix will do.
NAMES = {"text/csv": "upload.csv", "text/plain": "upload.csv", "image": "upload.png"}
LONGEST_NAME_BYTES = 200
# What Windows, macOS and Office leave in a folder.
CLUTTER = re.compile(r"thumbs\.db|desktop\.ini|(\.|~\$).*", re.IGNORECASE)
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
class Upload:
    source: Any
    names: Mapping[str, str] = field(default_factory=dict)
    """For the path at which each file is saved meanwhile, the name that it came with."""
    notes: tuple[str, ...] = ()

    def shown(self, text: str) -> str:
        """The text with those names in place of the paths."""
        if text in self.names:
            return self.names[text]
        for path in self.names if UPLOADS in text else ():
            text = text.replace(path, self.names[path])
        return text


@dataclass(frozen=True)
class Body:
    """Either JSON, or files with their names."""

    json: bytes = b""
    files: tuple[tuple[str, BinaryIO], ...] = ()

    @contextmanager
    def opened(self, encoding: str | None = None) -> Iterator[Upload]:
        if not self.files:
            yield Upload(as_source(parse(ROWS, self.json)))
            return
        files = [file for file in self.files if not CLUTTER.fullmatch(file[0])] or list(self.files)
        skipped = sorted({name for name, _ in self.files} - {name for name, _ in files})
        notes = (f"Skipped what is no data: {listed(skipped)}.",) if skipped else ()
        with TemporaryDirectory(prefix=UPLOADS) as folder:
            names = {_save(Path(folder, str(n)), *file): file[0] for n, file in enumerate(files)}
            upload = Upload([*names], {str(path): name for path, name in names.items()}, notes)
            try:
                yield upload if holds_images(upload.source) else _tables(upload, encoding)
            except WontedError as error:
                error.args = (upload.shown(str(error)),)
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
    for key, part in fields.multi_items():
        if not isinstance(part, UploadFile):
            raise WontedError(
                f'The form\'s field "{key}" is not a file. Attach files, as with'
                " curl -F files=@NAME, and put options in the address, as in ?task=NAME."
            )
        name = re.split(r"[/\\]", part.filename or "")[-1]
        uploads.append((name.replace("%22", '"'), part.file))  # as browsers write a quote
    if not uploads:
        raise WontedError("The form holds no file. Attach tables or photos to it.")
    return uploads


Sent = Annotated[Body, Depends(_read)]


def _save(folder: Path, name: str, content: BinaryIO) -> Path:
    """In a folder of its own, under as much of its name as every file system takes."""
    safe = re.sub(r'[\x00-\x1f<>:"|?*]', "_", name).encode()[-LONGEST_NAME_BYTES:]
    path = folder / (" ".join(safe.decode(errors="ignore").split()).strip(". ") or "upload")
    folder.mkdir()
    with content, path.open("xb") as file:
        shutil.copyfileobj(content, file)
    return path


def _tables(upload: Upload, encoding: str | None) -> Upload:
    tables = load_tables(upload.source, encoding)
    pairs = zip(tables, upload.names.values(), strict=True)
    return replace(upload, source=[replace(table, source=tidy(name)) for table, name in pairs])

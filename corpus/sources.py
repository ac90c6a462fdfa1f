"""From a path to bytes, through gzip and zip, and from bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import SupportsInt

import chardet

DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[bytes], bytes]] = {
    (b"\x1f\x8b",): gzip.decompress,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.decompress,
    (b"\xfd7zXZ\x00",): lzma.decompress,
}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}

# One code page a script: a few reviews cannot tell the Latin code pages apart.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949", "big5"),
)


@dataclass
class Reading:
    """How a file was read, and what was passed over."""

    file: str
    format: str = ""
    encoding: str | None = None
    undecodable_bytes: int = 0
    has_header: bool = True
    rows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # Rows that hold no review, by kind.
    columns: dict[str, str] = field(default_factory=dict)  # The column taken for each role.
    labels: int = 0
    scale: tuple[float, float] | None = None  # The lowest and the highest label.

    def describe(self) -> str:
        """All of this in a few sentences."""
        header = "" if self.has_header or "separated" not in self.format else ", without a header"
        encoding = f", in {self.encoding}" if self.encoding else ""
        roles = ", ".join(f"{role} from {name!r}" for role, name in self.columns.items())
        text = (
            f"Read {self.rows:,} rows from {self.file} ({self.format}{header}{encoding}): {roles}."
        )
        if self.scale:
            text += f" Labels: {self.labels:,}, from {self.scale[0]:g} to {self.scale[1]:g}."
        else:
            why = "" if "score" in self.columns else ", since no column was taken as the score"
            text += f" Labels: none{why}."
        if self.undecodable_bytes:
            text += f" Bytes that did not decode: {self.undecodable_bytes:,}."
        if self.skipped:
            text += (
                f" Rows passed over: {', '.join(f'{n:,} {k}' for k, n in self.skipped.items())}."
            )
        return text

    def skip(self, kind: str, count: SupportsInt) -> None:
        """Count rows that were passed over."""
        if count:
            self.skipped[kind] = self.skipped.get(kind, 0) + int(count)


def read_bytes(path: Path) -> tuple[bytes, str]:
    """Return a file's unpacked content, and the suffix of the name that it has inside."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file in it.")
    content, name = path.read_bytes(), path.name.lower()
    try:
        if content.startswith(b"PK\x03\x04"):
            content, name = _unzip(content, name)
        for magic, decompress in DECOMPRESSORS.items():
            if content.startswith(magic):
                content = decompress(content)
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(f"{path.name} is damaged or locked ({error}).") from None
    suffixes = [s for s in PurePosixPath(name).suffixes if s not in (".gz", ".bz2", ".xz")]
    return content, suffixes[-1] if suffixes else ""


def decode(content: bytes, encoding: str | None, reading: Reading) -> str:
    """Return the text, noting the encoding and how many bytes did not decode."""
    encoding = encoding or chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=ENCODINGS, no_match_encoding="utf-8"
    ).get("encoding")
    if encoding is None:
        raise ValueError(f"{reading.file} is not a table or text; if it is, give its --encoding.")
    try:
        text = content.decode(encoding, errors="replace")
    except LookupError:
        raise ValueError(f"There is no text encoding called {encoding!r}.") from None
    reading.encoding = codecs.lookup(encoding).name
    if "\ufffd" in text:
        reading.undecodable_bytes = text.count("\ufffd") - content.decode(encoding, "ignore").count(
            "\ufffd"
        )
    return text.removeprefix("\ufeff")


def _unzip(content: bytes, name: str) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if WORKBOOK_PARTS & set(archive.namelist()):
            return content, name
        members = [
            member
            for member in archive.namelist()
            if not member.endswith("/")
            and not PurePosixPath(member).name.lower().startswith((".", "readme", "license"))
        ]
        if len(members) != 1:
            listed = ", ".join(members[:10]) or "none"
            raise ValueError(f"{name} must hold one table, and it holds {listed}; unzip it first.")
        return archive.read(members[0]), members[0].lower()

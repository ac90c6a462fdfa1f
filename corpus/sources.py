"""From a path to bytes, through archives, and from bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any, SupportsInt

import chardet

from opinionlab.corpus.memory import require_memory

OPENERS: dict[Any, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\x00": lzma.open}
OPENERS[tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))] = bz2.open
DAMAGE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
MAX_EXPANSION, ALWAYS_UNPACKED = 100, 250_000_000  # Reviews shrink to a third or a fifth.
BYTES_PER_BYTE, BYTES_PER_CELL = 8, 100  # At the peak of reading.
# With DOS's Latin pages or Latin-9 among them, chardet misreads English from Windows or a Mac.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *(f"cp{page}" for page in (866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859-{part}" for part in (2, 5, 6, 7, 8, 13)),
    *("koi8-r", "koi8-u", "gb18030", "big5", "euc-jp", "iso-2022-jp"),
)


@dataclass
class Reading:
    """How a file was read, and what was passed over."""

    file: str
    has_header: bool | None = None  # This and the next two are None until given or found.
    encoding: str | None = None
    sheet: str | None = None
    format: str = ""
    undecodable_bytes: int = 0
    undecodable_line: int | None = None  # The first.
    rows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # Rows that hold no review, by kind.
    columns: dict[str, str] = field(default_factory=dict)  # The column taken for each role.
    labels: int = 0
    scale: tuple[float, float] | None = None  # The lowest and the highest label.

    def describe(self) -> str:
        """All of this in a few sentences."""
        is_bare = not self.has_header and not self.format.startswith("text")
        how = self.format + ", without a header" * is_bare
        how += f", in {self.encoding}" if self.encoding else ""
        roles = ", ".join(f"{role} from {name!r}" for role, name in self.columns.items())
        labels = "none" + ", since no column was taken as the score" * ("score" not in self.columns)
        if self.scale:
            labels = f"{self.labels:,}, from {self.scale[0]:g} to {self.scale[1]:g}"
        text = f"Read {self.rows:,} rows from {self.file} ({how}): {roles}. Labels: {labels}."
        if count := self.undecodable_bytes:
            text += f" Bytes that did not decode: {count:,}, from line {self.undecodable_line} on."
        skipped = ", ".join(f"{count:,} {kind}" for kind, count in self.skipped.items())
        return text + f" Rows passed over: {skipped}." * bool(skipped)

    def skip(self, kind: str, count: SupportsInt) -> None:
        """Count rows that were passed over."""
        if count:
            self.skipped[kind] = self.skipped.get(kind, 0) + int(count)

    def require_room(self, n_bytes: int = 0, n_cells: int = 0) -> None:
        """Refuse content that could not be read into memory."""
        require_memory(BYTES_PER_BYTE * n_bytes + BYTES_PER_CELL * n_cells, f"split {self.file}")


def read_bytes(path: Path, reading: Reading) -> tuple[bytes, str]:
    """Return a file's unpacked content, and the suffix of the name that it has inside."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file in it.")
    reading.require_room(path.stat().st_size)
    content, name = path.read_bytes(), path.name
    limit = max(MAX_EXPANSION * len(content), ALWAYS_UNPACKED)
    try:
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            if WORKBOOK_PARTS & set(archive.namelist()):
                for member in archive.infolist():  # The sizes that a zip states may be false.
                    limit -= len(_unpacked(archive.open(member), limit, reading))
            else:
                name = _only_table(archive.namelist(), name)
                content = _unpacked(archive.open(name), limit, reading)
        for magic, opened in OPENERS.items():
            if content.startswith(magic):
                content = _unpacked(opened(io.BytesIO(content)), limit, reading)
    except DAMAGE as error:
        raise ValueError(f"{path.name} is damaged or locked ({error}).") from None
    suffixes = [s for s in PurePosixPath(name.lower()).suffixes if s not in (".gz", ".bz2", ".xz")]
    return content, "".join(suffixes[-1:])


def decode(content: bytes, reading: Reading) -> str:
    """Return the text, noting the encoding and the bytes that did not decode."""
    encoding = reading.encoding or chardet.detect(
        _sound_utf8(content), max_bytes=len(content) + 1, include_encodings=ENCODINGS
    ).get("encoding")
    if encoding is None:
        raise ValueError(f"{reading.file} is not a table or text; if it is, give its --encoding.")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"There is no text encoding called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        text = content.decode(encoding, "replace")
        reading.undecodable_bytes = len(text) - len(content.decode(encoding, "ignore"))
        reading.undecodable_line = len(content[: error.start + 1].splitlines())
    reading.encoding = codecs.lookup(encoding).name
    return text.removeprefix("\ufeff")


def _sound_utf8(content: bytes) -> bytes:
    """Leave out the broken bytes of what is mostly UTF-8, since one makes detectors rule it out."""
    text = content.decode(errors="ignore")
    if len(sound := text.encode()) == len(content) or content.startswith(codecs.BOM_UTF8):
        return sound
    n_sound = len(text) - len(text.encode("ascii", "ignore"))
    runs = re.finditer(r"[^\0-\x7f]+", content.decode(errors="replace"))
    lead = sum(
        -1 if "\ufffd" in run[0] else 1 for run in runs
    )  # Other codes seldom give whole runs.
    return sound if lead >= 0 or n_sound > 4 * (len(content) - len(sound)) else content


def _unpacked(stream: IO[bytes], limit: int, reading: Reading) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(2**24)):
        if content.tell() > limit:
            raise ValueError(
                f"{reading.file} expands to over {MAX_EXPANSION} times its size and over "
                f"{ALWAYS_UNPACKED // 10**6} MB; if it does hold reviews, give them as plain CSV."
            )
        reading.require_room(content.tell())
    return content.getvalue()


def _only_table(names: list[str], archive: str) -> str:
    aside = (".", "readme", "license")
    files = [name for name in names if not name.endswith("/")]
    tables = [name for name in files if not PurePosixPath(name).name.lower().startswith(aside)]
    if len(tables) != 1:
        listed = ", ".join(tables[:10]) or "none"
        raise ValueError(f"{archive} must hold one table, and it holds {listed}; unzip it first.")
    return tables[0]

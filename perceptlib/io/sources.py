"""Resolution of paths, directories, glob patterns and uploads to named bytes."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePath

from perceptlib.errors import InputError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".mat", ".xpd")
MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class Upload:
    """A file held in memory: its ``name`` and its ``content``."""

    name: str
    content: bytes = field(repr=False)


File = str | os.PathLike[str] | Upload


def load_file(file: File) -> Upload:
    """Read a file of at most ``MAX_BYTES`` into memory."""
    if isinstance(file, Upload):
        return file
    path = Path(file).expanduser()
    byte_count = path.stat().st_size
    if byte_count > MAX_BYTES:
        raise InputError(f"{path.name} is {byte_count / 1e6:,.0f} MB; the limit is {MAX_BYTES / 1e6:.0f} MB.")
    return Upload(path.name, path.read_bytes())


def expand_path(source: str | os.PathLike[str]) -> list[Path]:
    """List the data files that a path, a directory or a glob pattern refers to, in sorted order."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    candidates = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    suffixes = (*SUFFIXES, path.suffix.lower()) if path.suffix and not path.is_dir() else SUFFIXES
    files = [file for file in candidates if file.suffix.lower() in suffixes and file.name[0] not in ".~"]
    if not files:
        raise FileNotFoundError(f"There is no data file at {path.absolute()}. Check the path.")
    return sorted(files)


def make_unique_names(paths: list[PurePath]) -> list[str]:
    """Name each file, adding its directories or its number where two files have the same stem.

    A file's name is its default subject, and each subject's directory may hold a file of the same name.
    """
    stem_counts = Counter(path.stem for path in paths)
    path_levels = zip(*(path.parent.parts for path in paths if path.anchor), strict=False)
    common_depth = len(list(takewhile(lambda directories: len(set(directories)) == 1, path_levels)))
    names = []
    for file_number, path in enumerate(paths, 1):
        if stem_counts[path.stem] == 1:
            name = path.name if path.anchor else path.as_posix()
        elif path.anchor and len(path.parts) > common_depth + 1:
            name = "/".join(path.parts[common_depth:])
        else:
            name = f"{path.stem} ({file_number}){path.suffix}"
        names.append(name.replace("\\", ""))  # a Windows drive is the path component "C:\"
    return names


@contextmanager
def translate_parser_errors(file: Upload, hint: str) -> Iterator[None]:
    """Convert any exception from the parser of a binary format to an ``InputError`` that names ``file``."""
    try:
        yield
    except Exception as error:  # these parsers raise many types on a damaged file
        raise InputError(f"{file.name} cannot be read ({error}).", hint) from error

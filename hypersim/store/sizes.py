"""How much disk something takes."""

from pathlib import Path

from tqdm import tqdm

from hypersim.store.checksums import files_under


def size_of(path: Path) -> int:
    """The bytes of a file, or of all the files in a folder."""
    files = files_under(path).values() if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files)


def format_bytes(size: float) -> str:
    """A size such as `1.25GB`."""
    return tqdm.format_sizeof(size, "B")

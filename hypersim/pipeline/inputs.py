"""The user's captures and recordings, copied into the project so that it can be moved.

    <name>/<checksum>/<the file or folder as it was given>
    <name>/current                                           which checksum is in use

Adding other content under a name keeps what was there.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from hypersim.errors import InputError
from hypersim.store.checksums import LITTER, ContentChecksums
from hypersim.store.files import flush, write_atomically
from hypersim.store.store import VERSION_LENGTH


class Registry:
    def __init__(self, folder: Path, checksums: ContentChecksums) -> None:
        self.folder = folder
        self._checksums = checksums

    def names(self) -> list[str]:
        return sorted(pointer.parent.name for pointer in self.folder.glob("*/current"))

    def path(self, name: str) -> Path:
        """The copy that is in use."""
        return self.folder / name / (self.folder / name / "current").read_text("utf-8").strip()

    def add(self, source: Path, name: str, follow_links: bool, replace: bool = True, unique: bool = False) -> bool:
        """Copies `source` and returns whether that changed what is in use.

        Unless `follow_links`, a link that leads out of `source` is refused, and unless `replace`, other content under
        the same name is. If `unique`, content that is in use under another name is not added again.
        """
        source, home = source.resolve(), self.folder / name
        if self.folder.resolve().is_relative_to(source):
            raise InputError(f"{source} holds the project itself. Give a folder that holds only what was recorded.")
        files = list(_files(source, follow_links))
        with FileLock(home / ".lock"):
            rivals = [self.path(other) for other in self.names() if unique or other == name]
            known = {self._checksums.of(path) for path in rivals if path.exists()}
            draft = home / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            try:
                for file in files:
                    copy = draft / file.relative_to(source.parent)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    flush(shutil.copyfile(file, copy))
                checksum = self._checksums.of(draft / source.name)
                if checksum in known:
                    return False
                if name in self.names() and not replace:
                    raise InputError(
                        f"Other content was added as {name!r} before. Rename {source} to add it beside that, "
                        "or pass --replace to use it instead."
                    )
                kept = self._keep(draft, home / checksum[:VERSION_LENGTH], checksum)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            write_atomically(home / "current", f"{kept.relative_to(home).as_posix()}\n")
        return True

    def _keep(self, draft: Path, folder: Path, checksum: str) -> Path:
        """Moves the draft into place, unless an earlier copy of the same content is still intact."""
        while folder.exists():
            for earlier in folder.iterdir():
                if self._checksums.of(earlier) == checksum:
                    return earlier
            folder = folder.with_name(f"{folder.name}+")
        return next(draft.rename(folder).iterdir())


def _files(source: Path, follow_links: bool) -> Iterator[Path]:
    if not source.is_dir():
        yield source
        return
    for parent, folders, names in os.walk(source, followlinks=True):
        for path in (Path(parent, name) for name in (*folders, *names) if name not in LITTER):
            if path.is_symlink() and not follow_links and not path.resolve().is_relative_to(source):
                raise InputError(f"{path} is a link that leads out of {source}. Copy what it names into the folder.")
            if path.is_symlink() and Path(parent).resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path} is a link to a folder that holds it. Remove it.")
            if path.is_file():
                yield path

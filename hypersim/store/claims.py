"""Which projects use which versions of a store, so that one project's `gc` spares another's results.

    .claims/<project>/<version>   an empty file for each version that the project has built or found
    .claims/<project>/where       the project's machine and folder, for people to read

Projects share a store by making their `store` folder a link to it, or by mounting it there.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

from hypersim.store.checksums import value_checksum

OWNER = "owner"
"""Names the project that holds the store's folder, under whatever path it has been moved to."""
WHERE = "where"


class Claims:
    """One project's view of the claims on a store."""

    def __init__(self, store: Path) -> None:
        self._all = store / ".claims"
        self._where = f"{socket.gethostname()}:{store.parent}"
        self._owns_store = not (store.is_symlink() or os.path.ismount(store))
        self._own = self._all / (OWNER if self._owns_store else value_checksum(self._where)[:16])

    def add(self, version: str) -> None:
        """Claims a version. A store that cannot be written is left as it is."""
        with suppress(OSError):
            if not (self._own / version).exists():
                self._own.mkdir(parents=True, exist_ok=True)
                if not self._owns_store:
                    (self._own / WHERE).write_text(self._where, "utf-8")
                (self._own / version).touch()

    def release(self, version: str) -> None:
        (self._own / version).unlink(missing_ok=True)

    def own(self) -> set[str]:
        """The versions that this project claims."""
        return _versions(self._own)

    def others(self) -> dict[Path, set[str]]:
        """The versions that each other project claims, by the folder of its claims."""
        return {folder: _versions(folder) for folder in sorted(self._all.glob("*/")) if folder != self._own}

    @property
    def shared(self) -> bool:
        """Whether another project may use the store."""
        return not self._owns_store or bool(self.others())


def claimant(folder: Path) -> str:
    """Names the project whose claims are in `folder`."""
    where = folder / WHERE
    return where.read_text("utf-8") if where.exists() else str(folder.resolve().parents[2])


def _versions(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")} - {WHERE}

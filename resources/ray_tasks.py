"""What runs in Ray's worker processes."""

import pickle
import queue
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hypersim.stage import SCRATCH
from hypersim.store.checksums import files_under

if TYPE_CHECKING:
    from ray import ObjectRef

CHUNK_BYTES = 2**26
Chunks = list[tuple[str, "ObjectRef[bytes]"]]
"""A folder in Ray's object store: a file's name, and a reference to its next bytes."""

_worker: dict[str, Callable[[Any], Any]] = {}
"""In one of Ray's long-lived processes: the worker of the last `map` that it served."""


def run_piece(name: str, setup: list[Any], item: object) -> object:
    """One item of a `map`."""
    import ray

    if name not in _worker:
        _worker.clear()
        _worker[name] = pickle.loads(ray.get(setup[0]))()
    return _worker[name](item)


def run_stage(work: bytes, inputs: Mapping[str, Chunks]) -> Iterator[tuple[str, Any]]:
    """Yields each `message` of a stage while it runs, then each `chunk` of its files, and last its `metrics`."""
    import ray

    with tempfile.TemporaryDirectory(prefix="hypersim-stage-") as root, ThreadPoolExecutor(1) as thread:
        folders = {role: Path(root, f"input-{number}") for number, role in enumerate(inputs)}
        for role, chunks in inputs.items():
            for name, reference in chunks:
                append_chunk(folders[role], name, ray.get(reference))
        out = Path(root, "out")
        out.mkdir()
        messages: queue.SimpleQueue[object] = queue.SimpleQueue()
        stage = thread.submit(pickle.loads(work), folders, out, messages.put)
        stage.add_done_callback(messages.put)
        while (message := messages.get()) is not stage:
            yield "message", message
        metrics = stage.result()
        for chunk in read_chunks(out):
            yield "chunk", chunk
        yield "metrics", metrics


def read_chunks(folder: Path) -> Iterator[tuple[str, bytes]]:
    """The files of a folder, less a stage's unfinished work, as their names and consecutive parts."""
    for name, path in files_under(folder).items():
        if not name.startswith(f"{SCRATCH}/"):
            with path.open("rb") as file:
                yield name, file.read(CHUNK_BYTES)
                while more := file.read(CHUNK_BYTES):
                    yield name, more


def append_chunk(folder: Path, name: str, content: bytes) -> None:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("ab") as file:
        file.write(content)

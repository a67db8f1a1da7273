"""Places that hold files by name: a folder, or a prefix in an S3 bucket. A file is there whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from hypersim.errors import HyperSimError, InputError
from hypersim.store.checksums import files_under
from hypersim.store.files import flush

TRANSFERS = 8
"""How many files are copied at once."""
CONNECT_SECONDS = 10


class RemoteError(HyperSimError):
    """A remote cannot be reached, or refuses."""


class Bucket(Protocol):
    """Names use `/`. Any method may raise `RemoteError`, and may be called from several threads."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of each file at any depth under a folder, by its name within that folder."""
        ...

    def upload(self, source: Path, name: str) -> None: ...

    def download(self, name: str, target: Path) -> None: ...

    def read(self, name: str) -> bytes: ...


def open_bucket(url: str, root: Path = Path()) -> Bucket:
    """The bucket of `s3://BUCKET/PREFIX`, `file:///FOLDER` or a folder's path, which may be relative to `root`."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return Folder(root / Path(url).expanduser())
    if scheme.lower() == "s3":
        bucket, _, prefix = rest.partition("/")
        return S3(bucket, prefix.strip("/"))
    if scheme.lower() == "file" and urlsplit(url).netloc in ("", "localhost"):
        return Folder(Path(unquote(urlsplit(url).path)))
    raise InputError(f"{url} is not a remote. Give a folder, or s3://BUCKET/PREFIX.")


class Folder:
    """A folder, such as one on a lab's file server."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def sizes(self, folder: str) -> dict[str, int]:
        with self._explaining():
            # A missing parent is a mistyped path or a disk that is not mounted, and not an empty remote.
            self._root.parent.stat()
            files = files_under(self._root / folder)
            return {name: path.stat().st_size for name, path in files.items() if not path.name.endswith(".partial")}

    def upload(self, source: Path, name: str) -> None:
        target = self._root / name
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        with self._explaining():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                flush(shutil.copyfile(source, partial))
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def download(self, name: str, target: Path) -> None:
        with self._explaining():
            shutil.copyfile(self._root / name, target)

    def read(self, name: str) -> bytes:
        with self._explaining():
            return (self._root / name).read_bytes()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RemoteError(f"{error.filename or self._root}: {error.strerror}") from error


class S3:
    """A prefix in a bucket. The address and credentials are boto3's: `AWS_ENDPOINT_URL`, `AWS_PROFILE` and so on."""

    def __init__(self, bucket: str, prefix: str) -> None:
        import boto3
        from botocore.config import Config

        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        # Without credentials boto3 would ask EC2's metadata address for some, on any machine.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        config = Config(connect_timeout=CONNECT_SECONDS, retries={"mode": "standard"}, max_pool_connections=100)
        with self._explaining():
            self._client = boto3.Session().client("s3", config=config)

    def sizes(self, folder: str) -> dict[str, int]:
        prefix = f"{self._prefix}{folder}/" if folder else self._prefix
        with self._explaining():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix)
            entries = [entry for page in pages for entry in page.get("Contents", ())]
        return {entry["Key"].removeprefix(prefix): entry["Size"] for entry in entries}

    def upload(self, source: Path, name: str) -> None:
        with self._explaining():
            self._client.upload_file(str(source), self._bucket, self._prefix + name)

    def download(self, name: str, target: Path) -> None:
        with self._explaining(), target.open("wb") as file:
            self._client.download_fileobj(self._bucket, self._prefix + name, file)

    def read(self, name: str) -> bytes:
        with self._explaining():
            return self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].read()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            raise RemoteError(f"s3://{self._bucket}/{self._prefix}: {error}") from error

"""Folders and files in S3, or in a server that speaks its protocol. Credentials are found as boto3 finds them."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from outgrow.data.images.decoding import check_start
from outgrow.errors import InputError, OutgrowError

SCHEME = "s3://"
FIRST_BYTES = 65_536
READERS = 16  # requests at once, which hide each other's latency


@dataclass(frozen=True)
class S3Path:
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> S3Path:
        return S3Path(self.bucket, f"{self.key}/{name}" if self.key else name)

    def names(self) -> Iterator[str]:
        """Of every object under this folder, relative to it."""
        prefix = (self / "").key
        with _reporting_errors(InputError, f"{self} cannot be listed"):
            for page in _client().get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix):
                keys = (entry["Key"] for entry in page.get("Contents", []))
                yield from (key.removeprefix(prefix) for key in keys if not key.endswith("/"))

    def read_bytes(self) -> bytes:
        """Raises OSError, which skips the image, if it is gone. An outage raises OutgrowError, which stops the job."""
        from botocore import exceptions
        from urllib3.exceptions import HTTPError

        # boto3 retries a request, but not the reading of its body. It lets some of urllib3's errors through as well.
        wrapped = exceptions.ResponseStreamingError, exceptions.ReadTimeoutError, exceptions.IncompleteReadError
        broken = *wrapped, HTTPError
        retrying = Retrying(retry=retry_if_exception_type(broken), stop=stop_after_attempt(5), reraise=True)
        with _reporting_errors(OutgrowError, f"{self} cannot be read"):
            try:
                return retrying(self._download)
            except exceptions.ClientError as error:
                if error.response["Error"]["Code"] in ("NoSuchKey", "InvalidObjectState"):  # deleted, or archived
                    raise OSError(error.response["Error"]["Code"]) from error
                raise

    def _download(self) -> bytes:
        reply = _client().get_object(Bucket=self.bucket, Key=self.key)
        with closing(reply["Body"]) as body:
            start = body.read(FIRST_BYTES)
            check_start(start, reply["ContentLength"])  # so that a video is not downloaded
            return bytes(start + body.read())


def location(given: str | os.PathLike[str]) -> Path | S3Path:
    if isinstance(given, str) and given.lower().startswith(SCHEME):
        bucket, _, key = given[len(SCHEME) :].partition("/")
        return S3Path(bucket, key.rstrip("/"))
    path = Path(given)
    # A link to an archive keeps its own name. In the Hugging Face cache, it leads to a file without an ending.
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def _client() -> Any:
    """A cached client, which is made again if the AWS variables change."""
    return _client_for(*(item for item in os.environ.items() if item[0].startswith("AWS_")))


@cache
def _client_for(*settings: tuple[str, str]) -> Any:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(max_pool_connections=8 * READERS, connect_timeout=10, retries={"mode": "standard"})
    session = boto3.Session()
    if session.get_credentials() is None:  # a public bucket takes requests that are not signed
        config = config.merge(Config(signature_version=UNSIGNED))
    return session.client("s3", config=config)


@contextmanager
def _reporting_errors(kind: type[OutgrowError], what: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (BotoCoreError, ClientError, HTTPError) as error:
        raise kind(f"{what}: {error}. Check the name, your AWS credentials and AWS_ENDPOINT_URL.") from error

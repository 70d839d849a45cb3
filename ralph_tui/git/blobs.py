"""Reads and writes many blobs with a few git processes. No filter is applied to any."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ralph_tui.git.repo import Repo

_BATCH_BYTES = 64 * 2**20
_SMALL_BYTES = 2**18
_CHUNK_BYTES = 2**20


def read_blobs(repo: Repo, shas: Sequence[str]) -> list[bytes]:
    if not shas:
        return []
    stream = io.BytesIO(repo.run_bytes("cat-file", "--batch", "--buffer", input="\n".join(shas)))
    contents = []
    for sha in shas:
        size = stream.readline().split()[-1]
        if size.isdigit():
            contents.append(stream.read(int(size) + 1)[:-1])
        else:  # Asked for alone, a lost object fails with git's own words.
            contents.append(repo.run_bytes("cat-file", "blob", sha))
    return contents


def stream_blobs(repo: Repo, shas: Sequence[str]) -> Iterator[bytes]:
    """Like `read_blobs`, for more than would fit in memory."""
    batch: list[str] = []
    total = 0
    for sha, size in zip(shas, blob_sizes(repo, shas), strict=True):
        if total + size > _BATCH_BYTES:
            yield from read_blobs(repo, batch)
            batch, total = [], 0
        batch.append(sha)
        total += size
    yield from read_blobs(repo, batch)


def blob_sizes(repo: Repo, shas: Sequence[str]) -> list[int]:
    """-1 for a blob that is missing."""
    if not shas:
        return []
    lines = repo.run("cat-file", "--batch-check=%(objectsize)", "--buffer", input="\n".join(shas))
    return [int(line) if line.isdigit() else -1 for line in lines.split("\n")]


def blob_id(content: bytes, like: str) -> str:
    """`like` is any id from the repository. Its length tells SHA-1 from SHA-256."""
    digest = _blob_hash(len(content), like)
    digest.update(content)
    return digest.hexdigest()


def file_has_blob(file: str | bytes, sha: str) -> bool:
    """True if the file's bytes are the blob's."""
    with open(file, "rb", buffering=0) as opened:
        digest = _blob_hash(os.fstat(opened.fileno()).st_size, sha)
        while chunk := opened.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest() == sha


def _blob_hash(size: int, like: str) -> "hashlib._Hash":
    algorithm = hashlib.sha1 if len(like) == 40 else hashlib.sha256
    return algorithm(b"blob %d\0" % size, usedforsecurity=False)


def hash_files(repo: Repo, paths: Sequence[str], *options: str) -> list[str]:
    """The ids that `git hash-object` gives these files."""
    if not paths:
        return []
    escaped = (p.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") for p in paths)
    lines = "".join(f'"{path}"\n' for path in escaped)
    return repo.run("hash-object", *options, "--stdin-paths", input=lines).split("\n")


def store_files(repo: Repo, paths: Sequence[str]) -> list[str]:
    return hash_files(repo, paths, "-w", "--no-filters")


class BlobCache:
    """For code that reads and writes one blob at a time. What it wrote is stored by `flush`."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._expected: list[str] = []
        self._read: dict[str, bytes] = {}
        self._unwritten: dict[str, bytes] = {}

    def expect(self, shas: Iterable[str]) -> None:
        """If any blob is read from now on, the small ones among these are read with it."""
        self._expected, self._read = list(set(shas) - {""}), {}

    def read(self, sha: str) -> bytes:
        if not sha:
            return b""
        if sha in self._unwritten:
            return self._unwritten[sha]
        if self._expected:
            sizes = zip(self._expected, blob_sizes(self._repo, self._expected), strict=True)
            small = [each for each, size in sizes if 0 <= size <= _SMALL_BYTES]
            self._read = dict(zip(small, read_blobs(self._repo, small), strict=True))
            self._expected = []
        return self._read[sha] if sha in self._read else read_blobs(self._repo, [sha])[0]

    def write(self, content: bytes, like: str) -> str:
        sha = blob_id(content, like)
        self._unwritten[sha] = content
        return sha

    def flush(self) -> None:
        if not self._unwritten:
            return
        with TemporaryDirectory(prefix="scratch-", dir=self._repo.state_dir) as folder:
            for sha, content in self._unwritten.items():
                Path(folder, sha).write_bytes(content)
            store_files(self._repo, [f"{folder}/{sha}" for sha in self._unwritten])
        self._unwritten = {}

"""Packs the snapshots' loose objects with deltas, so that a changing file is not stored whole.

It drops no object, and leaves alone the packs and loose objects that are the user's.
"""

import os
from contextlib import suppress
from pathlib import Path

from ralph_tui.git.repo import Repo
from ralph_tui.process.locks import exclusive_lock

_WORTH_PACKING_BYTES = 2 * 2**20
_MAX_REWRITTEN_PACK_BYTES = 64 * 2**20
_PACK_PREFIX = "ralph-tui"
_LIST_OBJECTS = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing")


def pack_snapshots(repo: Repo) -> None:
    objects = repo.common_dir / "objects"
    if sum(_loose_sizes(objects).values()) < _WORTH_PACKING_BYTES:
        return
    shared_state = repo.common_dir / repo.state_dir.name
    shared_state.mkdir(exist_ok=True)
    with exclusive_lock(shared_state / "pack.lock"):
        sizes = _loose_sizes(objects)
        paths = _snapshot_objects(repo)
        loose = (sizes.keys() & paths.keys()) - _users_loose_objects(repo)
        if sum(sizes[sha] for sha in loose) < _WORTH_PACKING_BYTES:
            return
        # A delta's base must be in the same pack, so our earlier packs go into the new one.
        earlier = _packs_to_rewrite(repo)
        shas = loose.union(*(_objects_in(repo, pack) for pack in earlier))
        name = repo.run(
            *("-c", "pack.packSizeLimit=0", "pack-objects", "--quiet", "--delta-base-offset"),
            *("--threads=1", "--window=10", "--depth=50", str(objects / "pack" / _PACK_PREFIX)),
            input="".join(f"{sha} {paths.get(sha, '')}\n" for sha in sorted(shas)),
        )
        for sha in loose:
            (objects / sha[:2] / sha[2:]).unlink(missing_ok=True)
        for pack in earlier:
            if pack.stem != f"{_PACK_PREFIX}-{name}":
                for suffix in (".idx", ".pack", ".rev"):  # Git finds a pack by its index.
                    pack.with_suffix(suffix).unlink(missing_ok=True)


def _loose_sizes(objects: Path) -> dict[str, int]:
    sizes = {}
    for folder in objects.glob("[0-9a-f][0-9a-f]"):
        with suppress(FileNotFoundError), os.scandir(folder) as files:  # A gc may be at work.
            for file in files:
                sizes[folder.name + file.name] = file.stat().st_size
    return sizes


def _snapshot_objects(repo: Repo) -> dict[str, str]:
    """Each with its path, by which git finds the versions of one file."""
    listing = repo.run(*_LIST_OBJECTS, f"--glob={repo.own_refs}run-*")
    rows = (line.partition(" ") for line in listing.split("\n"))
    # A path starts with the name that its tree has in the ref, which differs each time.
    return {sha: path.partition("/")[2] for sha, _, path in rows}


def _users_loose_objects(repo: Repo) -> set[str]:
    roots = ("--exclude=refs/ralph-tui/*", "--all", "--reflog", "--indexed-objects")
    return set(repo.run(*_LIST_OBJECTS, "--no-object-names", "--unpacked", *roots).split())


def _packs_to_rewrite(repo: Repo) -> list[Path]:
    """Ours, unless they are large or git may be relying on them."""
    folder = repo.common_dir / "objects" / "pack"
    if (repo.common_dir / "gc.pid").exists():
        return []
    listed_at = max((file.stat().st_mtime for file in folder.glob("multi-pack-index*")), default=0)
    return [
        pack
        for index in folder.glob(f"{_PACK_PREFIX}-*.idx")
        if (pack := index.with_suffix(".pack")).stat().st_size < _MAX_REWRITTEN_PACK_BYTES
        and index.stat().st_mtime > listed_at
        and not index.with_suffix(".keep").exists()
    ]


def _objects_in(repo: Repo, pack: Path) -> set[str]:
    listing = repo.run("show-index", input=pack.with_suffix(".idx").read_bytes())
    return {line.split()[1] for line in listing.splitlines()}

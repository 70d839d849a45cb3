"""What a work tree and its repo hold at one moment, read without the program's help."""

import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class File:
    blob: str  # the id that git gives to exactly these bytes
    mode: str
    start: bytes = field(repr=False)


@dataclass(frozen=True)
class Inventory:
    files: dict[str, File]
    refs: dict[str, str]  # HEAD, the branches and the stash
    index: dict[str, str]

    @property
    def tips(self):
        """Of HEAD and the branches."""
        return [commit for name, commit in self.refs.items() if name != "refs/stash"]

    def on_disk(self, text):
        return any(text.encode() in file.start for file in self.files.values())


def take_inventory(folder, work_tree):
    refs = folder.git("show-ref", "--head", cwd=work_tree).splitlines()
    entries = folder.git("ls-files", "--stage", cwd=work_tree).splitlines()
    return Inventory(
        files=read_files(work_tree, without=".git"),
        refs={
            name: commit
            for commit, name in map(str.split, refs)
            if name.startswith(("HEAD", "refs/heads/", "refs/stash"))
        },
        index={name: entry for entry, name in (line.split("\t") for line in entries)},
    )


def read_files(root, without):
    files = {}
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != without]
        for path in (Path(parent, name) for name in names if name != without):
            mode = path.lstat().st_mode
            if stat.S_ISREG(mode):
                content = path.read_bytes()
                blob = hashlib.sha1(b"blob %d\0" % len(content))
                blob.update(content)
                file = File(blob.hexdigest(), oct(stat.S_IMODE(mode)), content[:999])
                files[str(path.relative_to(root))] = file
    return files


def differences(before, after):
    """The keys whose values differ."""
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}

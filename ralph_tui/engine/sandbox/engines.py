"""The command lines of bubblewrap, Docker and Podman."""

import os
from collections.abc import Iterable
from pathlib import Path

from ralph_tui.engine.sandbox.mounts import Mount, View


def bwrap_words(program: str, view: View, cwd: Path) -> list[str]:
    # No --die-with-parent: the keeper ends what is left, and gives it a moment to tidy up.
    words = [program, "--unshare-all", "--share-net", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev"]
    for mount in view.mounts:
        words += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)]
    for link, target in view.links.items():
        words += ["--symlink", target, str(link)]
    return [*words, "--remount-ro", "/", "--chdir", str(cwd), "--"]


def container_words(
    program: str, view: View, cwd: Path, *, name: str, image: str, variables: Iterable[str]
) -> list[str]:
    """Each of `variables` is NAME=VALUE, or a bare name, which keeps a secret out of `ps`."""
    words = [program, "run", "--rm", "--interactive", "--init", "--pull=never", f"--name={name}"]
    words += ["--network=host", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    words += ["--security-opt=label=disable"]  # or SELinux wants the user's files relabelled
    words += ["--read-only", f"--user={os.getuid()}:{os.getgid()}", f"--workdir={cwd}"]
    if Path(program).name == "podman" and os.getuid():
        words += ["--userns=keep-id"]
    words += (f"--mount={_bind(mount)}" for mount in view.mounts)
    words += (f"--env={variable}" for variable in variables)
    return [*words, "--entrypoint=", image]


def _bind(mount: Mount) -> str:
    """Both engines read this as a line of CSV."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    fields += [] if mount.writable else ["readonly"]
    return ",".join(
        '"' + field.replace('"', '""') + '"' if set(field) & set(',"\n') else field
        for field in fields
    )

"""The command lines of bubblewrap, Docker and Podman, and the few that we run ourselves."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from ralph_tui.errors import RalphError

_REMOVAL_SECONDS = 20
_TRIAL_SECONDS = 60


class Mount(Struct, frozen=True):
    """A path on this machine, shown at `target` inside."""

    source: Path
    target: Path
    writable: bool


def bwrap_command(
    program: str, mounts: Iterable[Mount], links: Mapping[Path, str], cwd: Path
) -> list[str]:
    """The words that go before a command to run it in bubblewrap."""
    # No --die-with-parent: the keeper ends what is left, and gives it a moment to tidy up.
    words = [program, "--unshare-all", "--share-net", "--new-session", "--cap-drop", "ALL"]
    words += ["--proc", "/proc", "--dev", "/dev"]
    for mount in mounts:
        words += ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target)]
    for link, target in links.items():
        words += ["--symlink", target, str(link)]
    return [*words, "--remount-ro", "/", "--chdir", str(cwd), "--"]


def container_command(
    program: str,
    mounts: Iterable[Mount],
    cwd: Path,
    *,
    name: str,
    image: str,
    variables: Iterable[str],
) -> list[str]:
    """The words that go before a command to run it in Docker or Podman.

    Each of `variables` is NAME=VALUE, or a bare name, which keeps a secret out of `ps`.
    """
    words = [program, "run", "--rm", "--interactive", "--init", "--pull=never", f"--name={name}"]
    words += ["--network=host", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    words += ["--security-opt=label=disable"]  # or SELinux wants the user's files relabelled
    words += ["--read-only", f"--user={os.getuid()}:{os.getgid()}", f"--workdir={cwd}"]
    if Path(program).name == "podman" and os.getuid() != 0:
        words += ["--userns=keep-id"]
    words += (f"--mount={_mount_option(mount)}" for mount in mounts)
    words += (f"--env={variable}" for variable in variables)
    return [*words, "--entrypoint=", image]


def removal_command(program: str, name: str, *, podman: bool) -> tuple[str, ...]:
    """The command that kills and removes a container at once."""
    if podman:
        return program, "rm", "--force", name, "--time=0"
    return program, "rm", "--force", name


def remove_container(command: Sequence[str]) -> None:
    """Runs a `removal_command`. It may fail: `--rm` has usually removed the container already."""
    try:
        _run_quietly(command, _REMOVAL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RalphError(
            "The sandbox's container may still be running.", f"Run `{' '.join(command)}`."
        ) from error


def trial_error(command: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Runs a short confined command, and returns why it failed, if it did."""
    try:
        result = _run_quietly(command, _TRIAL_SECONDS, env)
    except subprocess.TimeoutExpired:
        return "it did not answer"
    except OSError as error:
        return error.strerror
    if result.returncode == 0:
        return None
    return result.stderr.decode(errors="replace").strip() or f"exit code {result.returncode}"


def _run_quietly(
    command: Sequence[str], timeout: float, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
        start_new_session=True,
    )


def _mount_option(mount: Mount) -> str:
    """The value of `--mount`, which Docker and Podman read as a line of CSV."""
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    if not mount.writable:
        fields.append("readonly")
    return ",".join(map(_csv_field, fields))


def _csv_field(text: str) -> str:
    if any(character in text for character in ',"\n'):
        return '"' + text.replace('"', '""') + '"'
    return text

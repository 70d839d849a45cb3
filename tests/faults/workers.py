"""Plays cases, each in a worker process that has no other children."""

import shutil

from tests.faults import aborts, kills
from tests.faults.case import Case
from tests.faults.subreaper import end_own_processes

KINDS = {"kill": kills, "abort": aborts}


def play(kind, name, plan, folder):
    """What went wrong, if anything did. Only then is the case's folder kept."""
    case = Case(folder / name)
    try:
        KINDS[kind].play(plan, case, folder / "templates")
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    finally:
        end_own_processes()
    shutil.rmtree(case.folder)
    return ""

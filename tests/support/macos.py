"""Makes Python on Linux behave as it does on macOS, in the ways that matter to us.

As a script, it runs another one under the simulation: macos.py SCRIPT ARGUMENTS -- IMPORT_ROOTS.
That is how it gets into the keeper, which ignores PYTHONPATH.
"""

import os
import select
import subprocess
import sys
import time

SITE = os.path.join(os.path.dirname(__file__), "macos_site")  # for PYTHONPATH
# How many calls of `environ` in each process fail, as psutil's sometimes do there.
FAILURES_VARIABLE = "SIMULATED_PSUTIL_FAILURES"


def simulate(replace=setattr, remove=delattr):
    """For this process, and the keepers that it starts."""
    import ctypes

    import psutil

    real_environ, real_cpu_times = psutil.Process.environ, psutil.Process.cpu_times
    real_function, real_popen = ctypes.CDLL.__getitem__, subprocess.Popen.__init__
    real_poll = select.poll
    failures = iter(range(int(os.environ.get(FAILURES_VARIABLE, 0))))

    def environ(process):
        if next(failures, None) is not None:
            raise SystemError("returned a result with an exception set")
        is_apples = os.path.dirname(process.exe()) in ("/bin", "/usr/bin")
        return {} if is_apples else real_environ(process)

    def cpu_times(process):
        return real_cpu_times(process)._replace(children_user=0, children_system=0)

    def function(library, name):
        if name == "inotify_init1":
            raise AttributeError(name)
        return real_function(library, name)

    def popen(self, args, *more, **options):
        if isinstance(args, list) and len(args) > 2 and str(args[2]).endswith("/keeper.py"):
            args = [*args[:2], __file__, *args[2:]]
        real_popen(self, args, *more, **options)

    class Poll:
        """It watches nothing for a mask of 0, not even for a hang-up."""

        def __init__(self):
            self._real = real_poll()

        def register(self, descriptor, mask=select.POLLIN | select.POLLPRI | select.POLLOUT):
            if mask:
                self._real.register(descriptor, mask)

        def __getattr__(self, name):
            return getattr(self._real, name)

    for name in ("cache_activate", "cache_deactivate"):  # psutil's `oneshot` calls them.
        setattr(cpu_times, name, getattr(real_cpu_times, name))
    replace(psutil.Process, "environ", environ)
    replace(psutil.Process, "cpu_times", cpu_times)
    replace(ctypes.CDLL, "__getitem__", function)
    replace(subprocess.Popen, "__init__", popen)
    replace(select, "poll", Poll)
    replace(sys, "platform", "darwin")
    remove(os, "waitid")
    remove(time, "CLOCK_BOOTTIME")


def simulate_in_commands(monkeypatch):
    """For every Python program that the test starts from now on."""
    monkeypatch.setenv("PYTHONPATH", SITE, prepend=os.pathsep)


if __name__ == "__main__":
    import runpy

    sys.path += sys.argv[sys.argv.index("--") + 1 :]
    simulate()
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")

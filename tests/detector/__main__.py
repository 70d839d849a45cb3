"""Plays every scripted run and prints how the detector did: python -m tests.detector"""

import sys
from collections import Counter
from pathlib import Path

import pytest

STOPPED = 3


class Tally:
    def __init__(self):
        self.runs = []

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self.runs += [value for name, value in report.user_properties if name == "run"]


tally = Tally()
status = pytest.main(["-q", "-nauto", str(Path(__file__).parent), *sys.argv[1:]], plugins=[tally])
for health, name, exit_code, wasted in sorted(tally.runs):
    result = f"stopped after {wasted}" if exit_code == STOPPED else f"exit {exit_code}"
    print(f"{health:8} {name:36} {result}")
for health in ("stuck", "healthy"):
    codes = [run[2] for run in tally.runs if run[0] == health]
    print(f"{health} runs stopped: {codes.count(STOPPED)} of {len(codes)}")
waste = Counter(run[3] for run in tally.runs if run[0] == "stuck")
print("wasted iterations:", ", ".join(f"{n} in {runs} runs" for n, runs in sorted(waste.items())))
sys.exit(status)

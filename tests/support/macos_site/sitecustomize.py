"""With this folder on PYTHONPATH, Python starts under the simulation in ../macos.py."""

import importlib.util
import os
import sys

if sys.platform == "linux" and importlib.util.find_spec("psutil"):
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "macos.py")
    spec = importlib.util.spec_from_file_location("macos", path)
    macos = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(macos)
    macos.simulate()

"""Tells caches, installed packages and build output, which a tool can make again, by name."""

import re

_FOLDERS = r"""
    __pycache__ node_modules bower_components \.?venv[\w.-]* site-packages \.eggs [^/]+\.egg-info
    \.[\w-]*cache \.tox \.nox \.hypothesis \.ipynb_checkpoints htmlcov coverage \.nyc_output
    dist build _build out target obj bin vendor deps Pods DerivedData cmake-build-[\w-]+ zig-out
    \.build \.next \.nuxt \.output \.svelte-kit \.astro \.angular \.expo \.turbo \.vite \.yarn
    \.pnpm-store \.gradle \.dart_tool \.terraform \.stack-work \.direnv
    test-results playwright-report logs? tmp cache
"""
_FILES = r"""
    [^/]*\.(?:py[co]|o|a|so|dylib|class|log|pid|tmp|sw[op]|tsbuildinfo) \.coverage(?:\.[^/]*)?
    coverage\.(?:xml|out) \.[\w-]*cache \.DS_Store Thumbs\.db nohup\.out
"""
_CACHES = r"__pycache__|node_modules|\.?venv|\.[\w-]*cache|dist|[^/]+\.egg-info"
_FILE = rf"(?:{'|'.join(_FILES.split())})\Z"
_IF_IGNORED = re.compile(rf"(?:^|/)(?:(?:{'|'.join(_FOLDERS.split())})/|{_FILE})")
_ALWAYS = re.compile(rf"(?:^|/)(?:(?:{_CACHES})/|{_FILE})")


def is_generated(path: str, *, ignored: bool) -> bool:
    """A folder such as `bin` or `build` may hold source, unless git ignores what is in it."""
    return bool((_IF_IGNORED if ignored else _ALWAYS).search(path))

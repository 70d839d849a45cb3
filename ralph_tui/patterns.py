"""Regular expressions that cost nothing until they are used.

Compiled on import, ours would take a tenth of the time to the first frame, and most runs use few.
"""

import re
from typing import cast


class _Lazy:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, found)  # The next call goes straight to the compiled pattern.
        return found


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`. Call its methods: `re`'s own functions do not take it."""
    return cast(re.Pattern[str], _Lazy(source, flags))

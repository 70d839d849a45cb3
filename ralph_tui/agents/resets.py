"""Reads when a limit resets from the words of an error."""

import re
from datetime import datetime, time, timedelta, timezone, tzinfo

_WAIT = (
    r"(?i)(?:retry|try again|resets?) (?:after|in) ((?:\d{1,9}(?:\.\d+)? ?[a-z]+(?:[, ]|and)*)+)"
)
_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_LEAD = r"(?i)\b(?:try again|resets?|until)(?: at| on| after)?:? "
_EPOCH = r"(?i)(?:\||resets?[ _]?at\W{1,3})(\d{10})(?:\d{3})?\b"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = (
    rf"{_LEAD}(?:(?P<weekday>{'|'.join(_WEEKDAYS)}|today|tomorrow)[a-z]*\.?,? )?"
    rf"(?:(?P<date>{_MONTH} {_DAY}|{_DAY} {_MONTH}),? (?:(?P<year>\d{{4}}),? )?"
    r"|(?P<iso>\d{4}-\d\d-\d\d)[T ])?(?:at )?"
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?\((?P<bracketed>[\w/+:-]+)\)| ?(?P<zone>(?:utc|gmt)?[+-]\d[\d:]*|[a-z]+/[\w/+-]+"
    r"|(?:utc|z|(?-i:[A-Z]{1,4}T|MSK))\b))?"
)
_OFFSET = r"(?i)(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?"
_ABBREVIATIONS = (
    "Z=0 UTC=0 GMT=0 WET=0 WEST=1 BST=1 CET=1 CEST=2 EET=2 EEST=3 MSK=3 IST=5.5 SGT=8 HKT=8 JST=9 "
    "KST=9 AEST=10 AEDT=11 NZST=12 NZDT=13 HST=-10 AKST=-9 AKDT=-8 PST=-8 PDT=-7 MST=-7 MDT=-6 "
    "CST=-6 CDT=-5 EST=-5 EDT=-4 BRT=-3"
)
_HOURS_EAST = {name: float(hours) for name, hours in re.findall(r"(\w+)=(\S+)", _ABBREVIATIONS)}
_REGIONS = {"PT": "Los_Angeles", "MT": "Denver", "CT": "Chicago", "ET": "New_York"}


def names_reset(message: str) -> bool:
    return any(re.search(pattern, message) for pattern in (_EPOCH, _WAIT, _CLOCK))


def reset_time(message: str, now: float) -> float | None:
    if epoch := re.search(_EPOCH, message):
        return float(epoch[1])
    if wait := re.search(_WAIT, message):
        return now + sum(
            float(amount) * (0.001 if unit.startswith(("ms", "mil")) else _UNITS.get(unit[0], 0))
            for amount, unit in re.findall(r"([\d.]+) ?([a-z]+)", wait[1].lower())
        )
    if clock := re.search(_CLOCK, message):
        try:
            return _next_time(clock, now).timestamp()
        except (ValueError, KeyError, OSError):  # no such date or time zone
            return None
    return None


def _zone(name: str) -> tzinfo:
    if name.upper() in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[name.upper()]))
    if offset := re.fullmatch(_OFFSET, name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(span if offset[1] == "+" else -span)
    from zoneinfo import ZoneInfo

    return ZoneInfo(f"America/{_REGIONS[name]}" if name in _REGIONS else name)


def _next_time(clock: re.Match[str], now: float) -> datetime:
    zone = clock["bracketed"] or clock["zone"]
    today = datetime.fromtimestamp(now, _zone(zone) if zone else None)
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "p" else 0)
    # Only the end of that minute is sure to be late enough.
    time_of_day = time(hour, int(clock["minute"] or 0), 59)

    def on(day: datetime) -> datetime:
        return datetime.combine(day, time_of_day, today.tzinfo)

    passed = today - timedelta(minutes=10)  # a reset that was just now is not tomorrow's
    if clock["iso"]:
        return on(datetime.fromisoformat(clock["iso"]))
    if clock["date"]:
        day, name = sorted(clock["date"].lower().split())
        month = _MONTHS.index(name[:3]) + 1
        year = int(clock["year"] or passed.year + (month < passed.month))
        return on(datetime(year, month, int(day.rstrip("stndrh"))))
    weekday = (clock["weekday"] or "").lower()
    if weekday == "tomorrow":
        return on(today + timedelta(days=1))
    times = (on(passed + timedelta(days=days)) for days in range(8))
    return next(
        when
        for when in times
        if when >= passed and (weekday not in _WEEKDAYS or _WEEKDAYS[when.weekday()] == weekday)
    )

"""Time zones, and the instants that their clocks show."""

from __future__ import annotations

import re
import zoneinfo
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from shiftgauge._base.types import Indices

SECOND = 1_000_000  # Instants count microseconds.
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1)
_QUARTER_HOUR = 900 * SECOND  # Clocks change only at the start of one.
_OFFSET = re.compile(r"(?:utc?|gmt|z)?\s*(?:([+-])([01]?\d)(?::?([0-5]\d))?)?", re.IGNORECASE)
# These are hours ahead of UTC. CST, PST, IST and BST are left out, since each names several zones.
_ABBREVIATIONS = {
    **{"hst": -10, "akst": -9, "akdt": -8, "pdt": -7, "mst": -7, "mdt": -6, "est": -5, "edt": -4},
    **{"wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8},
    **{"hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}


def moment_of(instant: int, zone: tzinfo | None) -> datetime:
    """Return an instant as the zone's clock shows it."""
    moment = _EPOCH + timedelta(microseconds=int(instant))
    return moment.replace(tzinfo=timezone.utc).astimezone(zone) if zone else moment


def instant_of(moment: datetime) -> int:
    """Return the instant that `moment_of` makes this from."""
    since = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or timedelta())
    return since // timedelta(microseconds=1)


def checked(zone: Any) -> tzinfo:
    """Return the user's `time_zone` as a zone that follows its changes of clocks."""
    if not isinstance(zone, tzinfo):
        return named(str(zone))
    # A zone of pytz keeps one offset in arithmetic, so it is looked up again by its name.
    name = getattr(zone, "zone", None)
    return named(name) if isinstance(name, str) else zone


def named(name: str) -> tzinfo:
    """Return the zone of a name such as Europe/Paris, or of an offset such as +02:00."""
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups()
        ahead = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
        return timezone(-ahead if sign == "-" else ahead)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is not a time zone such as 'Europe/Paris' or '+02:00'"
        ) from None


def written(name: str, year: int, asked: tzinfo | None) -> tzinfo | None:
    """Return the zone that is written after a time of this year, or None if that is in doubt.

    The zone that the user `asked` for settles its own abbreviations: CST is -06:00 in Chicago.
    """
    for month in (1, 7) if asked else ():
        own = datetime(year, month, 1, tzinfo=asked)
        if (own.tzname() or "").lower() == name.lower():
            return timezone(own.utcoffset() or timedelta())
    if name.lower() in _ABBREVIATIONS:
        return timezone(timedelta(hours=_ABBREVIATIONS[name.lower()]))
    try:
        return named(name)
    except ValueError:
        return None


def instants(by_clock: Indices, zone: tzinfo) -> Indices:
    """Return the instants at which the zone's clock shows these times, the first if it repeats."""
    quarters, codes = np.unique(by_clock // _QUARTER_HOUR * _QUARTER_HOUR, return_inverse=True)
    ahead = [own - instant_of(moment_of(own, None).replace(tzinfo=zone)) for own in quarters]
    return by_clock - np.array(ahead, np.int64)[codes]

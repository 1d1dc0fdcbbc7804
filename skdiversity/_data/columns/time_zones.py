"""A column's own time zone, in which the hour and the day of a date are taken."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones


def zone_of(moments: Sequence[datetime]) -> tzinfo | None:
    """Choose the time zone of a column. With None, each date keeps its local time.

    Dates in text have only UTC offsets. If these differ, as in summer and winter, any
    zone that gives the same offsets is used.
    """
    aware = [moment for moment in moments if moment.tzinfo]
    if len({m.utcoffset() for m in aware if isinstance(m.tzinfo, timezone)}) < 2:
        zones = [moment.tzinfo for moment in aware]
        return max(zones[:1] + zones[-1:], key=zones.count, default=None)
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if all(m.astimezone(zone).utcoffset() == m.utcoffset() for m in aware):
            return zone
    return None


def local_time(moment: datetime, zone: tzinfo | None) -> datetime:
    """Convert a datetime to naive local time in the column's zone.

    If the zone is a fixed offset parsed from text, an offset within an hour of it may
    be summer time. Such a datetime keeps its own local time, unless it is in UTC.
    """
    offset = moment.utcoffset()
    if zone is not None and offset is not None:
        fixed = zone.utcoffset(None) if isinstance(zone, timezone) else None
        if not (fixed and offset and abs(offset - fixed) <= timedelta(hours=1)):
            moment = moment.astimezone(zone)
    return moment.replace(tzinfo=None)

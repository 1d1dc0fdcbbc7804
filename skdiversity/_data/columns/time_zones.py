"""A column's own time zone, in which the hour and the day of a date are taken."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones


def zone_of(moments: Sequence[datetime]) -> tzinfo | None:
    """The zone to read all dates in. With None, each keeps the time on its clock.

    Text has only offsets. Where they differ, as in summer and winter, any zone that
    gives the same ones will do.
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
    """The time on the clock in a column's own zone.

    A fixed offset from text may change in summer. So an offset within an hour of it is
    kept, unless it is that of UTC.
    """
    offset = moment.utcoffset()
    if zone is not None and offset is not None:
        fixed = zone.utcoffset(None) if isinstance(zone, timezone) else None
        if not (fixed and offset and abs(offset - fixed) <= timedelta(hours=1)):
            moment = moment.astimezone(zone)
    return moment.replace(tzinfo=None)

"""This machine's own clock, in UTC. For times that someone else vouches for, see `provenance.format.anchors`."""

import datetime


def now(precision: str = "milliseconds") -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec=precision)


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()

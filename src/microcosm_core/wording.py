"""Counts, lists and shares as a person reads them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "task"), counted(1200, "task")
    ('1 task', '1,200 tasks')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """
    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def short_share(value: float | None) -> str:
    """Rounding must not turn a little into none, or nearly all into all.

    >>> [short_share(value) for value in (None, 0.0, 0.0001, 0.25, 0.9999, 1.0)]
    ['-', '0', '.001', '.250', '.999', '1']
    """
    if value is None:
        return "-"
    return f"{value:g}" if value in (0, 1) else f"{min(max(value, 0.001), 0.999):.3f}".lstrip("0")


def percent(share: float | None) -> str:
    """As in `short_share`, a little is never none.

    >>> [percent(share) for share in (None, 0.0, 0.0001, 0.05, 0.0833, 0.9999, 1.0)]
    ['-', '0%', '<0.1%', '5%', '8.3%', '>99.9%', '100%']
    """
    if share is None:
        return "-"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{round(100 * share, 1):g}%"


def exact_percent(share: float) -> str:
    """For a figure that someone chose, such as a bar.

    >>> exact_percent(0.0005), exact_percent(0.07)
    ('0.05%', '7%')
    """
    return f"{100 * share:g}%"


def percent_beside(share: float, limit: float) -> str:
    """With more digits where rounding would make it look like the limit.

    >>> percent_beside(0.0833, 0.05), percent_beside(0.0502, 0.05)
    ('8.3%', '5.02%')
    """
    return exact_percent(round(share, 6)) if percent(share) == percent(limit) else percent(share)

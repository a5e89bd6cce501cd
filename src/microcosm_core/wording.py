"""Format counts, lists and rates for a person to read."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Format a count with its noun.

    >>> counted(1, "task"), counted(1200, "task")
    ('1 task', '1,200 tasks')
    """
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 5) -> str:
    """List the first names, and count the rest.

    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def short_share(value: float | None) -> str:
    """Format a rate for a narrow column. It is shown as 0 or 1 only if it is exactly that.

    >>> [short_share(value) for value in (None, 0.0, 0.0001, 0.25, 0.9999, 1.0)]
    ['-', '0', '.001', '.250', '.999', '1']
    """
    if value is None:
        return "-"
    if value in (0, 1):
        return f"{value:g}"
    clamped = min(max(value, 0.001), 0.999)
    return f"{clamped:.3f}".lstrip("0")


def percent(share: float | None) -> str:
    """Format a rate as a percentage. It is shown as 0% or 100% only if it is exactly that.

    >>> [percent(share) for share in (None, 0.0, 0.0001, 0.05, 0.0833, 0.9999, 1.0)]
    ['-', '0%', '<0.1%', '5%', '8.3%', '>99.9%', '100%']
    """
    if share is None:
        return "-"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{round(100 * share, 1):g}%"


def exact_percent(share: float) -> str:
    """Format a rate that someone chose, such as a threshold, without rounding it to one decimal.

    >>> exact_percent(0.0005), exact_percent(0.07)
    ('0.05%', '7%')
    """
    return f"{100 * share:g}%"


def percent_beside(share: float, limit: float) -> str:
    """Format a rate that is compared with a limit, with more digits if rounding would make the two look equal.

    >>> percent_beside(0.0833, 0.05), percent_beside(0.0502, 0.05)
    ('8.3%', '5.02%')
    """
    if percent(share) == percent(limit):
        return exact_percent(round(share, 6))
    return percent(share)

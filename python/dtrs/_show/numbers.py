"""Numbers, counts and shares, rounded for reading."""

import math


def rounded(number: float, digits: int = 4, decimals: int = 0, commas_from: int = 1000) -> str:
    """Round to so many significant digits, keeping the whole part and at least `decimals`."""
    if not 1e-4 <= abs(number) < 1e15:
        return f"{number + 0.0:.{digits}g}"  # Adding zero turns -0.0 into 0.0.
    decimals = max(decimals, digits - 1 - math.floor(math.log10(abs(number))))
    grouping = "," if abs(number) >= commas_from else ""
    text = f"{number:{grouping}.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def digits_between(low: float, high: float) -> int:
    """Return enough significant digits to tell apart the numbers in a range."""
    spread = high / 2 - low / 2
    if not 0 < spread < math.inf:
        return 4
    return min(17, 3 + max(0, int(math.log10(max(abs(low), abs(high)) / spread))))


def amount(weight: float) -> str:
    """Write a number of rows, which weights can make fractional."""
    return f"{weight:,.0f}" if 100 <= weight < 1e15 else rounded(weight, 3)


def counted(count: float, singular: str, plural: str | None = None) -> str:
    """Write a count with its noun, as in `3 leaves`."""
    if plural is None:
        plural = f"{singular}s"
    return f"{amount(count)} {singular if count == 1 else plural}"


def percent(share: float) -> str:
    """Write a share, as 0% or 100% only if it is."""
    if 0.995 <= share < 1 - 1e-12:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def rate(share: float) -> str:
    """Write a share with two digits however small it is, and as 100% only if it is."""
    if 0 < share < 0.0995:
        decimals = 1 - math.floor(math.log10(float(f"{100 * share:.2g}")))
        return f"{share:.{decimals}%}" if decimals <= 5 else "<0.0001%"
    return percent(share)

"""Wording that error messages share."""

from collections.abc import Iterable


def list_some(items: Iterable[object], most: int = 8) -> str:
    """Join the first `most` items with commas and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest

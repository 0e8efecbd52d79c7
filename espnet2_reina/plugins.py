"""Components from other packages. They register as entry points, so a config never names code to import."""

from importlib.metadata import entry_points
from typing import Any


def with_plugins(kind: str, built_in: dict[str, Any]) -> dict[str, Any]:
    """Add the entry points of the group `espnet2_reina.<kind>` to the built-in components."""
    found = {point.name: point.load() for point in entry_points(group=f"espnet2_reina.{kind}")}
    return found | built_in

"""The page's tabs. To add one, write a `Section` and list it here: it is imported and built when first opened."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tab:
    title: str
    section: str
    """As "module:Class", in this package."""
    wide: bool = False
    """Takes the picture's place, instead of opening beside it."""


TABS = (
    Tab("Inspect", "inspection:Inspection"),
    Tab("Colours", "colours:Colours"),
    Tab("Compare", "comparison:Comparison"),
    Tab("Runs", "runs:Runs", wide=True),
    Tab("Quantities", "quantities:Quantities", wide=True),
    Tab("Sensitivity", "sensitivity:Sensitivity", wide=True),
    Tab("Search", "search:Search"),
    Tab("Next runs", "next_runs:NextRuns", wide=True),
    Tab("Validation", "validation:Validation"),
    Tab("Export", "export:Export"),
    Tab("Guide", "guide:Guide"),
)

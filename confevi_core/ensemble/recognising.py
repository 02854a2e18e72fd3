"""Telling from its files' names that a folder is one that a bundled recipe was written for."""

from pathlib import Path

from confevi_core.ensemble.finding import find_files
from confevi_core.ensemble.layout import Layout
from confevi_core.ensemble.recipes import bundled_recipes, read_recipe
from confevi_core.errors import ConfeviError


def recognised(folder: Path) -> str | None:
    """The recipe whose pattern several files follow, with every number in their names inside its range."""
    for name, path in bundled_recipes().items():
        recipe = read_recipe(path, folder)
        try:
            values = find_files(recipe["source"], Layout()).values
        except ConfeviError:
            continue
        if len(values) > 1 and all(values[key].between(*span).all() for key, span in recipe["ranges"].items()):
            return name
    return None

"""What the commands do differently for each family of models. A family's module here states its `FAMILY`."""

from importlib import import_module

from dpgm.cli.families.base import Family


def family_named(name: str) -> Family:
    family: Family = import_module(f"{__name__}.{name}").FAMILY
    return family

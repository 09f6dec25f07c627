"""Finding in a table the columns of a codebook, or of the first training file."""

import warnings
from argparse import Namespace

from softvq.cli._dataset import Template
from softvq.cli._selection import Roles, choose_data, named
from softvq.cli.formats.columns import Column
from softvq.cli.formats.tables import Table, listing
from softvq.cli.formats.vectors import kind_of


def match_data(table: Table, roles: Roles, args: Namespace, template: Template) -> list[Column]:
    """The columns that the template has, in its order."""
    recipe, wanted = template.recipe, template.names or []
    offered = [c for c in named(table, args.columns) or table.columns if c not in roles.aside]
    by_name = {c.name.lower(): c for c in offered} | {c.name: c for c in offered}
    # Without headers, names such as column2 match only if the tables are equally wide.
    had_header = recipe.header
    if table.has_header or (not had_header and recipe.width == len(table.columns)):
        for names in (template.table_columns, wanted):
            found = [by_name.get(name) or by_name.get(name.lower()) for name in names]
            if all(found):
                columns = [column for column in found if column]
                if not (template.is_codebook or args.columns):
                    _check_no_more_data(roles, columns, template)
                return columns
    # A codebook's one vector may go by another name, and --columns gives the order outright.
    is_named_otherwise = args.columns or (recipe.vector and any(map(kind_of, offered)))
    if had_header and table.has_header and not (template.is_codebook and is_named_otherwise):
        absent = [repr(name) for name in template.table_columns if name.lower() not in by_name]
        more = f" and {len(absent) - 8} more" if absent[8:] else ""
        raise ValueError(
            f"it lacks columns that {template.owner} has: {', '.join(absent[:8])}{more}"
        )
    chosen = choose_data(table, roles, args)
    if not args.columns and not (len(chosen) == 1 and kind_of(chosen[0])):
        if len(chosen) != len(wanted):
            raise ValueError(
                f"{template.owner} has {len(wanted)} columns of data and this table {len(chosen)}; "
                "without a header in both, they are matched by order"
            )
        warnings.warn("a header is missing, so columns were matched by their order", stacklevel=1)
    return chosen


def _check_no_more_data(roles: Roles, columns: list[Column], template: Template) -> None:
    """Stop at a column that the first training file lacked, or left empty."""
    taken, known = set(columns), {name.lower() for name in template.recipe.other_columns}
    if new := [c for c in roles.data if c not in taken and c.name.lower() not in known]:
        raise ValueError(
            f"it has data in {listing(new)} where {template.owner} has none; "
            "name the data with --columns"
        )

"""The options that the `qattest labels` commands share."""

from collections.abc import Callable
from typing import Any

import click

from attest.cli.trust import options

CLAIM = click.Choice(["conclusion", "aggregate", "item"], case_sensitive=False)

commitment_option = click.option("--commitment", required=True, metavar="FILE", help="The signed commitment.")
opening_option = click.option("--opening", required=True, metavar="FILE", help="The commitment's private opening.")

reading_options = options(
    click.option(
        "--header/--no-header", default=None, help="Whether the table has a header. If not, columns are 1, 2 and so on."
    ),
    click.option("--quotes/--no-quotes", default=None, help="Whether double quotes enclose cells, or are plain text."),
    click.option("--where", metavar="COLUMN=VALUE", multiple=True, help="Keep only these rows, as in split=test."),
    click.option(
        "--form",
        metavar="FORM",
        help="If it is not recognised: text, spaces, json, arff, libsvm, or for a folder shards or classes.",
    ),
    click.option("--thousands", type=click.Choice([",", "."]), help="The mark between thousands in numbers."),
)

id_options = options(
    click.option(
        "--id", metavar="COLUMN", multiple=True, help="The column of item ids. Repeat it for several.  [default: id]"
    ),
    click.option("--by-position", is_flag=True, help="With no id column: an item's id is its row position, from 0."),
    reading_options,
)

store_options = options(
    id_options,
    click.option("--label", metavar="COLUMN", help="The column of labels.  [default: label]"),
    click.option("--table", metavar="NAME", help="The database table, sheet or JSON key, if there are several."),
    click.option("--query", metavar="SQL", help="A query to run in the database, in place of a table."),
)

prediction_options = options(
    click.option(
        "--prediction", metavar="COLUMN", default="prediction", show_default=True, help="The column of predictions."
    ),
    click.option(
        "--score", metavar="COLUMN", default="score", show_default=True, help="The column of scores, if needed."
    ),
    click.option(
        "--metric",
        metavar="NAME",
        help="Such as accuracy, f1 or roc_auc. An unknown name lists them all.  [default: balanced_accuracy]",
    ),
    click.option("--negative", metavar="VALUE", help="Count this label as 0 and every other as 1."),
    click.option("--subset", is_flag=True, help="Accept predictions for only some of the committed items."),
)


def with_reading(arguments: dict[str, Any]) -> Callable[[object], object]:
    """Take the `reading_options` out of `arguments`. The result puts them on a source."""
    from provenance.tables import Reading

    options = {name: arguments.pop(name) for name in ("header", "quotes", "where", "form", "thousands")}
    given = {name: value for name, value in options.items() if value not in (None, ())}
    return lambda source: Reading(source, **given) if source and given else source


def with_ids(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn the options on a table into the arguments that the library takes."""
    from provenance.labels.records import ID, LABEL

    # They describe the store or, in a command that reads none, the predictions.
    if name := next((name for name in ("store", "labels", "predictions") if name in arguments), None):
        arguments[name] = with_reading(arguments)(arguments[name])
    if "label" in arguments:
        arguments["label"] = arguments["label"] or LABEL
    by_position = arguments.pop("by_position")
    if by_position and arguments["id"]:
        raise click.UsageError("Give --id or --by-position, not both.")
    arguments["id"] = None if by_position else arguments["id"] or ID
    return arguments

"""Reading the files that `[results.NAME]` names into a policy."""

from pathlib import Path

import msgspec

from policies.results import Required, ResultSection
from provenance.errors import InputError
from provenance.files import read_file
from provenance.format.records import decode, encode, sha256
from provenance.results.operators import Operator, from_pairs
from provenance.results.records import Molecule, require_name


def required_results(sections: dict[str, ResultSection], folder: Path) -> dict[str, Required]:
    for name, section in sections.items():
        require_name(name)
        if loose := [part for part in section.sum_of if part.partition("[")[0] not in sections]:
            raise InputError(f"results.{name} sums {loose[0]}, which could be anything. Add [results.{loose[0]}].")
    return {name: _required(section, folder) for name, section in sections.items()}


def _required(section: ResultSection, folder: Path) -> Required:
    file, molecule = section.observable or section.objective, None
    operators = read_observables(folder / file) if file else []
    if section.objective and not all(operator.diagonal for operator in operators):
        raise InputError(f"The objective in {file} has X or Y in it. Name it as the observable.")
    if section.integrals:
        molecule = sha256(encode(decode(read_file(folder / section.integrals), Molecule, section.integrals)))
    of = section.sum_of or section.extrapolate
    terms = [operator.terms for operator in operators]
    return Required(
        section.methods, terms, molecule, section.cvar, of, section.offset, section.points, section.max_width
    )


def read_observables(path: Path) -> list[Operator]:
    """JSON pairs of a label and a coefficient, or for a curve a list of those. Complex numbers may be text."""
    data = read_file(path)
    try:
        content = decode(data.decode("utf-8-sig").encode(), list[list[object]] | dict[str, object], path.name)  # type: ignore[arg-type]
        if isinstance(content, dict):
            content = [list(pair) for pair in content.items()]
        each = content if isinstance(content[0][0], list) else [content]
        lists = msgspec.convert(each, list[list[tuple[str, float | str]]])
        return [from_pairs((label.strip(), complex(weight)) for label, weight in pairs) for pairs in lists]
    except (IndexError, ValueError, msgspec.ValidationError) as error:
        cause = f" {error}" if isinstance(error, InputError) else ""
        raise InputError(
            f'Cannot use {path}: expected JSON pairs such as [["ZZ", -0.5], ["IX", 0.2]].{cause}'
        ) from None

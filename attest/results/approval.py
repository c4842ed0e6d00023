"""Reading the files that `[results.NAME]` names into a policy."""

from pathlib import Path

import msgspec

from policies.results import Required, ResultSection
from provenance.errors import InputError
from provenance.files import read_file
from provenance.format.records import decode, encode, sha256
from provenance.results.operators import Operator, from_pairs
from provenance.results.records import Molecule, require_name


def required_results(sections: dict[str, ResultSection], folder: Path, circuits: list[str]) -> dict[str, Required]:
    for name, section in sections.items():
        require_name(name)
        if loose := [part for part in section.sum_of if part.partition("[")[0] not in sections]:
            raise InputError(f"results.{name} sums {loose[0]}, which could be anything. Add [results.{loose[0]}].")
    return {name: _required(name, section, folder, circuits) for name, section in sections.items()}


def _required(name: str, section: ResultSection, folder: Path, circuits: list[str]) -> Required:
    file, molecule = section.observable or section.objective, None
    operators = read_observables(folder / file) if file else []
    if section.objective and not all(operator.diagonal for operator in operators):
        raise InputError(f"The objective in {file} has X or Y in it. Name it as the observable.")
    if section.integrals:
        molecule = sha256(encode(decode(read_file(folder / section.integrals), Molecule, section.integrals)))
    of = section.sum_of or section.extrapolate
    rows = [row for row in section.values if isinstance(row, list)]
    flat = [value for value in section.values if not isinstance(value, list)]
    counts = {count for count in (len(operators), len(rows)) if count > 1} | ({section.points} - {None})
    if len(counts) > 1 or (rows and flat):
        raise InputError(f"In results.{name}, points, the observables and the rows of values differ in number.")
    return Required(
        methods=section.methods,
        observables=[operator.terms for operator in operators],
        molecule=molecule,
        cvar=section.cvar,
        of=of,
        offset=section.offset,
        points=next(iter(counts), None),
        max_width=section.max_width,
        circuit=_digest(name, folder / section.circuit, circuits) if section.circuit else None,
        values=[flat] if flat else rows,
        one_state=section.one_state,
        best=section.best or "min",
    )


def _digest(name: str, path: Path, circuits: list[str]) -> str:
    from provenance.qasm import canonical_qasm, read_circuit

    if (text := canonical_qasm(read_circuit(path))) not in circuits:
        raise InputError(f"results.{name} names the circuit {path.name}. List it under circuits too.")
    return sha256(text.encode())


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

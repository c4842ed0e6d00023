"""The names that a user gave to the inputs of a QASM file, which a loaded circuit does not keep."""

import re

from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.qasm.parser import Parser, without_comments
from provenance.qasm.syntax import Declare


def input_names(path: StrPath) -> list[str]:
    """In binding order, for a file that `read_circuit` has accepted. Qiskit exports `x[0]` as `_x_0_`."""
    names = []
    for each in Parser(without_comments(read_file(path).decode("utf-8-sig"))).program():
        if type(each) is Declare and each.role == "input" and each.kind in ("float", "angle"):
            names.append(re.sub(r"^_(\w+)_([0-9]+)_$", r"\1[\2]", each.name))
        elif type(each) is Declare and each.role == "input" and each.kind == "array":
            if not isinstance(each.width, int):
                raise InputError(f"{path}: write the size of the input {each.name} as a number.")
            names += [f"{each.name}[{index}]" for index in range(each.width)]
    return names

"""What must hold for any text at all. The fuzzer and the tests share it."""

from provenance.errors import InputError
from provenance.qasm import canonical_qasm, load_qasm


def canonical(text):
    try:
        return canonical_qasm(load_qasm(text))
    except InputError:
        return None


def check_text(text):
    """The text is refused with an InputError, or its canonical form is a fixed point. Returns that form."""
    written = canonical(text)
    if written is not None:
        assert canonical_qasm(load_qasm(written)) == written
        if "@" not in text and "gate" not in text:  # tabs bypass the parser's shortcut for plain calls
            assert canonical(text.replace(" ", "\t")) == written
    return written

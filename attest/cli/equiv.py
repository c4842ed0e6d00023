import sys

import click

from attest.cli.output import EXIT_STATUS, json_option, plain, print_json

DECISIONS = {"equivalent": "allow", "different": "block", "undecided": "hold"}


def qubits(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.strip().strip("[]()").replace(",", " ").split()))
    except ValueError:
        raise click.BadParameter("expected qubit numbers such as 3,4,16") from None


@click.command("equiv")
@click.argument("reference")
@click.argument("candidate")
@click.option(
    "--relation",
    type=click.Choice(["unitary", "outcomes", "kernel"], case_sensitive=False),
    help="What must be the same.  [default: outcomes if REFERENCE measures, else unitary]",
)
@click.option("--initial", metavar="QUBITS", callback=qubits, help="Where REFERENCE's qubits start in CANDIDATE.")
@click.option("--final", metavar="QUBITS", callback=qubits, help="Where they end.  [default: where they start]")
@click.option(
    "--tolerance", type=float, metavar="X", help="The largest difference that counts as none.  [default: 1e-4]"
)
@click.option("--budget", type=float, metavar="N", help="Units of work, each about a microsecond.  [default: 3e7]")
@json_option
def command(
    reference: str,
    candidate: str,
    relation: str | None,
    initial: tuple[int, ...] | None,
    final: tuple[int, ...] | None,
    tolerance: float | None,
    budget: float | None,
    as_json: bool,
) -> None:
    """Decide whether two OpenQASM files do the same thing.

    Exit status: 0 equivalent, 1 different, 3 undecided.
    """
    from provenance.qasm import read_circuit
    from verifier.equivalence import BUDGET, TOLERANCE, Layout, check_equivalence

    ours, theirs = read_circuit(reference), read_circuit(candidate)
    relation = relation or ("outcomes" if any(item.clbits for item in ours.data) else "unitary")
    layout = None
    if initial or final:
        layout = Layout(start := initial or tuple(range(ours.num_qubits)), final or start)
        if not layout.fits(ours.num_qubits):
            raise click.UsageError(f"--initial and --final each take {ours.num_qubits} different qubit numbers.")
    result = check_equivalence(
        ours,
        theirs,
        relation,
        layout=layout,
        tolerance=TOLERANCE if tolerance is None else tolerance,
        budget=BUDGET if budget is None else budget,
    )
    if as_json:
        print_json({"relation": relation, **result.to_dict()})
    else:
        click.echo(f"{result.status.upper()}  {plain(result.message)}")
    sys.exit(EXIT_STATUS[DECISIONS[result.status]])

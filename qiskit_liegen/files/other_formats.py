"""Files that state a problem, and hold neither a circuit nor Pauli sums: what to do with each."""

import re

from qiskit_liegen.files.fcidump import is_fcidump
from qiskit_liegen.support.errors import InputError

_EDGE = re.compile(r"(e\s+)?[0-9]+[\s,;]+[0-9]+([\s,;]+([-+.0-9e]+|\{.*\}))?")
_EDGE_HEADING = re.compile(r"\W*(source|from|u|i)\W+(target|to|v|j)\b.*|[cp]( .*)?", re.IGNORECASE)
_LP_OPENING = re.compile(r"(min|max)(imi[sz]e|imum)?(\s|$)", re.IGNORECASE)
_LP_SECTION = re.compile(rb"^[ \t]*(subject to|s\.t\.|bounds|binar(y|ies)|end)\b", re.I | re.M)
_BYTES_LOOKED_AT = 10_000

_AS_EDGES = (
    "looks like a graph's edge list. For MaxCut, write each edge as a term on a line of its own, "
    "such as 0.5 Z0 Z1 for a weight of 0.5 between nodes 0 and 1. That file is an observable whose "
    "lowest state is the largest cut"
)
_AS_LP = (
    "is an LP file. Read it with docplex's ModelReader.read (it needs cplex), and convert it with "
    "qiskit-addon-opt-mapper: OptimizationProblemToQubo().convert(from_docplex_mp(model))"
    ".to_ising() gives the observable and a constant"
)
_AS_FCIDUMP = "is an FCIDUMP, which holds a molecule's Hamiltonian"


def refuse_a_problem_file(data: bytes, name: str) -> None:
    """Refuse an edge list, an LP file or an FCIDUMP, and say how it becomes an observable."""
    lines = data[:_BYTES_LOOKED_AT].decode("utf-8-sig", "replace").splitlines()
    if len(data) > _BYTES_LOOKED_AT:
        lines.pop()  # It may be cut short.
    lines = [line for whole in lines if (line := re.split(r"[#%\\]", whole)[0].strip())]
    rows = [line for line in lines if not _EDGE_HEADING.fullmatch(line)]
    if not rows:
        return
    if is_fcidump(data):
        advice = _AS_FCIDUMP
    elif _LP_OPENING.match(rows[0]) and _LP_SECTION.search(data):
        advice = _AS_LP
    elif all(map(_EDGE.fullmatch, rows)):
        advice = _AS_EDGES
    else:
        return
    raise InputError(f"{name} {advice}. Give it as the observable, beside a circuit of your own.")

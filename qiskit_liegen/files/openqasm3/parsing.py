"""From OpenQASM 3 text to the reference parser's syntax tree."""

import re
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError, QASMNodeVisitor, qasm3Lexer, qasm3Parser  # type: ignore[attr-defined]

from qiskit_liegen.support.errors import InputError, LimitError

_EXPORTED_PHASE = re.compile(r"\bgate\s++(global_phase\w*+)\s*+\(\s*+\w++\s*+\)\s*+\{\s*+\}")
"""Qiskit exports a `GlobalPhaseGate` as an empty gate on no qubits, which the grammar forbids."""


class _RaiseAtFirstError(ErrorListener):
    def syntaxError(self, _: Any, token: Any, line: int, __: int, message: str, ___: Any) -> None:
        """Take the place of ANTLR's own listener, which prints the error and goes on."""
        cause = message if token is None else f"{token.text!r} is not expected"
        raise InputError(f"line {line}: {cause}")


def syntax_tree(text: str) -> ast.Program:
    """Parse a program. Unlike `openqasm3.parse`, this writes nothing to `sys.stderr`."""
    try:
        visitor = QASMNodeVisitor()  # type: ignore[no-untyped-call]
        program: ast.Program = visitor.visitProgram(_parse(_with_gphase(text)))
    except RecursionError:
        raise LimitError("an expression or a block nests too deeply") from None
    except (QASM3ParsingError, ValueError) as error:
        raise InputError(re.sub(r"^L(\d+):C\d+:", r"line \1:", str(error))) from None
    if (program.version or "3").partition(".")[0] != "3":
        raise InputError(f"it is of version {program.version:.20}, and only 2 and 3 are read")
    return program


def _parse(text: str) -> Any:
    """Return ANTLR's tree. Its quick mode gives either the tree of the full mode or an error."""
    try:
        return _parser(text, PredictionMode.SLL).program()
    except InputError:
        return _parser(text, PredictionMode.LL).program()


def _parser(text: str, mode: PredictionMode) -> Any:
    lexer = qasm3Lexer(InputStream(text))
    parser = qasm3Parser(CommonTokenStream(lexer))
    parser._interp.predictionMode = mode  # The Python runtime has no public way to set it.
    for stage in (lexer, parser):
        stage.removeErrorListeners()
        stage.addErrorListener(_RaiseAtFirstError())
    return parser


def _with_gphase(text: str) -> str:
    """Replace Qiskit's global phase gates by the language's own, and keep the lines' numbers."""
    names = set(_EXPORTED_PHASE.findall(text))
    text = _EXPORTED_PHASE.sub(lambda match: "\n" * match[0].count("\n"), text)
    return re.sub(
        r"\bglobal_phase\w*+(?=\s*+\()", lambda m: "gphase" if m[0] in names else m[0], text
    )

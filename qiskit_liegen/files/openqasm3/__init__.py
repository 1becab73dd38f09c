"""The unitary part of OpenQASM 3, read from the reference parser's syntax tree.

Qiskit's importer is not used, because it binds a gate's arguments in alphabetical order. Each
module raises errors whose message is a bare cause, and `program` adds the line.
"""

import sys

import pytest

from qiskit_liegen import cli


@pytest.fixture
def liegen(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in a scratch folder. Returns its exit code and output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["liegen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        captured, code = capsys.readouterr(), stop.value.code
        if isinstance(code, str):
            return 1, code
        return code or 0, captured.out + captured.err

    return run

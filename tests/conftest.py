import sys

import pytest

from qiskit_liegen import cli
from tests import loopback


@pytest.fixture(autouse=True, scope="session")
def no_account(tmp_path_factory):
    """Hide the user's own IBM account and journal."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        for name in ("HOME", "USERPROFILE", "LIEGEN_HOME"):
            patch.setenv(name, str(home))
        patch.setenv("IBM_CREDENTIALS_FILE", str(home / "none"))
        patch.delenv("QISKIT_IBM_TOKEN", raising=False)
        # The client fixes this path when it is imported, which collecting the tests has done.
        file = str(home / ".qiskit" / "qiskit-ibm.json")
        patch.setattr(
            "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE", file
        )
        yield


@pytest.fixture(autouse=True)
def only_loopback():
    loopback.refused.clear()
    yield
    assert not loopback.refused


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

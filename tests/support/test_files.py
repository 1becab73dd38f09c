"""The one way in which files are written."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import qiskit_liegen as lg
from qiskit_liegen.support.saving import write_whole

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It tests POSIX files.")


@pytest.fixture(scope="module", params=["report", "comparison", "model"])
def saveable(request):
    if request.param == "model":
        return lg.fit(lg.model_circuit(["Y"]), "Z", [0, 1], [0, 1], inputs="x", steps=0)
    return lg.analyze(["X"], "Z") if request.param == "report" else lg.compare({"a": ["X"]}, "Z")


def test_a_failed_save_leaves_the_old_file(saveable, tmp_path):
    import resource

    path = tmp_path / "old"
    path.write_text("old")
    saveable.save(tmp_path / "new")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # As on a full disk.
    try:
        with pytest.raises(OSError, match="old'"):
            saveable.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_link_is_followed_and_permissions_are_kept(saveable, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    link.symlink_to(target)
    for mode in (0o600, 0o664):
        target.write_text("old")
        target.chmod(mode)
        saveable.save(link)
        assert link.is_symlink() and target.read_bytes() != b"old"
        assert stat.S_IMODE(target.stat().st_mode) == mode


def test_a_new_file_is_like_any_other_and_may_have_a_long_name(tmp_path):
    plain, path = tmp_path / "plain", tmp_path / ("n" * 255)
    plain.write_bytes(b"")
    write_whole(path, b"")
    assert path.stat().st_mode == plain.stat().st_mode


def test_threads_leave_one_whole_file(tmp_path):
    contents = [bytes([k]) * 200_000 for k in range(32)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda data: write_whole(tmp_path / "file", data), contents))
    assert (tmp_path / "file").read_bytes() in contents and len(list(tmp_path.iterdir())) == 1


def run(code, **how):
    script = f"import os; from qiskit_liegen.support.saving import write_whole\n{code}"
    return subprocess.run([sys.executable, "-c", script], check=False, **how)


def test_a_read_only_file_is_refused(tmp_path):
    (tmp_path / "file").write_text("old")
    (tmp_path / "file").chmod(0o444)
    tmp_path.chmod(0o777)
    code = f"os.chdir({str(tmp_path)!r}); os.getuid() or os.setuid(65534); write_whole('file', b'')"
    assert b"Permission denied: 'file'" in run(code, capture_output=True).stderr
    assert (tmp_path / "file").read_text() == "old"


def test_standard_output_keeps_what_else_is_in_it(tmp_path):
    code = "print('before'); write_whole('/dev/stdout', b'data\\n'); print('after')"
    assert run(code, capture_output=True).stdout == b"before\ndata\nafter\n"
    (tmp_path / "log").write_text("old\n")
    with (tmp_path / "log").open("a") as log:
        run(code, stdout=log)
    assert (tmp_path / "log").read_text() == "old\nbefore\ndata\nafter\n"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_whole(tmp_path / "pipe", b"data")
    assert os.read(reader, 10) == b"data" and (tmp_path / "pipe").is_fifo()
    os.close(reader)

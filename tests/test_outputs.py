import errno
import os

import pytest

from leaktrace.files.outputs import replacing
from leaktrace.files.tables import save_table


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, failure):
    def rows():
        yield from [["new"]] * 10_000
        raise failure

    path = tmp_path / "table.csv"
    path.write_text("earlier")
    with pytest.raises(type(failure)) as raised:
        save_table(path, ["a"], rows())
    assert getattr(raised.value, "filename", str(path)) == str(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(os.name != "posix", reason="it needs links and permissions")
def test_a_link_and_a_files_permissions_survive(tmp_path):
    path, link = tmp_path / "secret", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), path.read_text()) == (True, "new")
    assert path.stat().st_mode & 0o777 == 0o600

import os

import pytest

from agricount.runtime.outputs import publishing, whole_file


def test_a_file_reaches_the_disk_before_it_takes_its_name(tmp_path, monkeypatch):
    output, named_when_flushed = tmp_path / "a.txt", []
    monkeypatch.setattr(os, "fsync", lambda _file: named_when_flushed.append(output.exists()))
    with whole_file(output) as scratch:
        scratch.write_text("new")
    assert named_when_flushed == [False, True]  # the file, and then its folder


def test_a_failure_changes_nothing_and_leaves_no_scratch(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(SystemExit), publishing() as drafts:
        drafts.of(tmp_path / "a.txt").write_text("new")
        drafts.of(tmp_path / "b.txt").write_text("new")
        raise SystemExit
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}

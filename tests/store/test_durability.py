"""A power cut keeps only what was flushed, so a write must flush things in the right order."""

import os
import stat
from pathlib import Path

from recall_tui import open_session
from recall_tui.store import posix

F_FULLFSYNC = 51  # as on macOS


class Disk:
    """Models macOS: `fsync` hands a file to the drive, and F_FULLFSYNC flushes the whole drive."""

    def __init__(self, monkeypatch):
        self.in_drive, self.durable, self.at_rename = set(), set(), {}
        replace, control = os.replace, posix.fcntl.fcntl

        def fcntl(file, command, *rest):
            if command != F_FULLFSYNC:
                return control(file, command, *rest)
            self.durable |= self.in_drive
            return 0

        def rename(old, new):
            self.at_rename[Path(new)] = set(self.durable)
            replace(old, new)

        monkeypatch.setattr(posix.fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(posix.fcntl, "fcntl", fcntl)
        monkeypatch.setattr(os, "fsync", self.fsync)
        monkeypatch.setattr(os, "replace", rename)

    def fsync(self, descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            self.in_drive |= {(entry.name, entry.inode()) for entry in os.scandir(descriptor)}
        else:
            self.in_drive.add((status.st_ino, status.st_size))


def content(path):
    return path.stat().st_ino, path.stat().st_size


def name(path):
    return path.name, path.stat().st_ino


def test_blobs_and_plan_reach_the_disk_before_the_file_that_points_to_them(save, home, monkeypatch):
    path, disk = save(), Disk(monkeypatch)
    session = open_session(path)
    session.discard("call_1", "call_2")
    session.write()

    blobs, (plan,) = list(home.blobs.glob("*/*.zst")), home.plans.glob("*.jsonl")
    before_swap = disk.at_rename[path.resolve()]
    assert len(blobs) >= 2
    for blob in blobs:
        assert content(blob) in disk.at_rename[blob]
        assert {name(blob), name(blob.parent), name(home.blobs), name(home.root)} <= before_swap
    assert {name(plan), content(path)} <= before_swap
    assert {name(path), content(plan)} <= disk.durable

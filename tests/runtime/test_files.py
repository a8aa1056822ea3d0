"""Reads overlap on a disk that makes us wait, and nowhere else. The clocks are the test's own."""

import threading

import pytest

from detcheck.runtime import files


@pytest.fixture
def clocks(monkeypatch):
    seconds = {"wall": 0.0, "processor": 0.0}
    monkeypatch.setattr(files, "perf_counter", lambda: seconds["wall"])
    monkeypatch.setattr(files, "thread_time", lambda: seconds["processor"])
    return seconds


def test_a_slow_disk_has_several_reads_in_flight(clocks):
    together = threading.Barrier(4, timeout=30)

    def read(item):
        clocks["wall"] += 0.002
        if item >= 16:
            together.wait()
        return -item

    assert files.map_files(read, range(40)) == [-item for item in range(40)]


@pytest.mark.parametrize(("wall", "processor"), [(1e-5, 0), (0.002, 0.002)], ids=["read", "decode"])
def test_work_that_does_not_wait_starts_no_thread(clocks, wall, processor):
    def read(item):
        clocks["wall"] += wall
        clocks["processor"] += processor
        return threading.get_ident()

    assert set(files.map_files(read, range(40))) == {threading.get_ident()}

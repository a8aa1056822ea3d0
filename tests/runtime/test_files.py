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


@pytest.mark.parametrize(("wait", "in_flight"), [(60e-6, 3), (0.002, 16)], ids=["cold", "network"])
def test_a_slower_disk_has_more_reads_in_flight(clocks, wait, in_flight):
    together = threading.Barrier(in_flight, timeout=30)
    caller = threading.get_ident()

    def read(item):
        clocks["wall"] += wait
        if threading.get_ident() != caller:
            together.wait()
        return threading.get_ident()

    readers = set(files.map_files(read, range(8 + 48))) - {caller}
    assert len(readers) == in_flight


@pytest.mark.parametrize("count", [0, 1, 8, 9, 23, 141, 1000])
def test_results_keep_their_order(clocks, count):
    def read(item):
        clocks["wall"] += 0.002
        return -item

    assert files.map_files(read, range(count)) == [-item for item in range(count)]


@pytest.mark.parametrize(("wall", "processor"), [(1e-5, 0), (0.002, 0.002)], ids=["read", "decode"])
def test_work_that_does_not_wait_starts_no_thread(clocks, wall, processor):
    def read(item):
        clocks["wall"] += wall
        clocks["processor"] += processor
        return threading.get_ident()

    assert set(files.map_files(read, range(40))) == {threading.get_ident()}

"""`--scheduler`, on a Dask cluster of local processes."""

import json

import pytest

import detcheck
from detcheck.cli.commands import app
from detcheck.runtime import cluster as cluster_module
from tests.runtime.test_cluster import closed_port, cluster, loopback_only  # noqa: F401
from tests.teams.samples import dirty


def test_the_same_findings_as_a_local_run(cluster, large, monkeypatch, capfd):  # noqa: F811
    victim = cluster.add_worker()
    cluster.add_worker()
    for format in "voc", "coco", "paddle", "icdar":
        dirty(f"data/{format}", format)
    arguments = ["check", "data", "--output", "json", "--scheduler", cluster.address]
    assert app(arguments, standalone_mode=False) == 1
    assert json.loads(capfd.readouterr().out) == detcheck.check("data").as_dict()

    result, taken = cluster_module.Cluster.result, []

    def killing(self, task):
        taken.append(task)
        if len(taken) == 12:  # among the images' chunks, with more handed out
            victim.kill()
        return result(self, task)

    monkeypatch.setattr(cluster_module.Cluster, "result", killing)
    remote = detcheck.check(large, deep=True, scheduler=cluster.address)
    assert victim.wait(10) != 0
    assert remote.as_dict() == detcheck.check(large, deep=True).as_dict()


def test_unreachable(monkeypatch):
    monkeypatch.setattr(cluster_module, "_PATIENCE", 0.3)
    address = closed_port()
    with pytest.raises(detcheck.CannotRun, match=address) as caught:
        detcheck.check(dirty("data").root, scheduler=address)
    assert caught.value.hint

import pytest


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DETCHECK_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))

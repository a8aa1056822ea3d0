import pytest

from tests.teams import samples


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PRE_COMMIT", raising=False)


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """Shared, so no test may change it."""
    return samples.large(tmp_path_factory.mktemp("large"))

import pytest

from nearfold.errors import naming


@pytest.fixture(autouse=True)
def flags_in_messages():
    with naming(flags=True):
        yield


@pytest.fixture
def save(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save

import pytest
from command_support import Paimon


@pytest.fixture
def paimon(tmp_path):
    return Paimon(tmp_path)

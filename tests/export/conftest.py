import pytest

from toolkeep.errors import InputError
from toolkeep.export.llama_server import find_llama_server


@pytest.fixture(scope="session")
def needs_llama_server():
    try:
        find_llama_server()
    except InputError as error:
        pytest.skip(str(error))

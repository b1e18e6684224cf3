import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets. Tests that use it carry the `shared` mark."""
    folder = os.environ.get("TALLYBAYES_DATA")
    assert folder, "Set TALLYBAYES_DATA to the folder that holds files/ and tables/"
    return Path(folder)

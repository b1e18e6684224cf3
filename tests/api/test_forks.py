"""A worker that is forked, as multiprocessing and gunicorn do it, never hangs."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows does not fork")

SCRIPT = """
import os, signal, polars as pl, tallybayes as tb
days = [f"2024-{{1 + at % 2:02}}-{{1 + at % 28:02}}" for at in range(200)]
notes = [f"{{'cheap pills' if at % 2 else 'team lunch'}} on offer at gate {{at}} today" for at in range(200)]
table = {{"day": days, "price": [f"{{at}},5 TL" for at in range(200)], "note": notes, "y": ["a", "b"] * 100}}
row = {{"day": "13 February 2024", "price": "7,5 TL", "note": "Cheap pills"}}
{parent}
if os.fork() == 0:
    signal.alarm(30)
    try:
        print({child}, flush=True)
    except tb.TallybayesError as error:
        print(error, flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""


def forked(parent, child):
    command = [sys.executable, "-c", SCRIPT.format(parent=parent, child=child)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize("parent", ["model = tb.train(table)", "pl.DataFrame(table).group_by('y').len()"])
def test_a_table_fails_at_once_with_the_remedy(parent):
    child = "model.predict([row])" if "model" in parent else "tb.train(table)"
    if sys.platform == "linux" or "model" in parent:
        assert "get_context('spawn')" in forked(parent, child)


def test_a_table_works_where_polars_had_not_started():
    assert forked("tb.train", "tb.train(table).predict([row])['prediction'][0]") == "b"

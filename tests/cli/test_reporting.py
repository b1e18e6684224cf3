import shutil

from click.testing import CliRunner

import tallybayes as tb
from tallybayes.cli.program import program


def test_report_writes_the_page_and_prints_its_summary(tmp_path):
    page = tmp_path / "staff.html"
    result = CliRunner().invoke(
        program, ["report", str(tb.example("staff")), "--target", "Kısım", "-o", str(page)]
    )
    assert result.exit_code == 0
    assert "too few rows to judge" in result.stdout
    assert "İş Tecrübesi" in page.read_text("utf-8")


def test_the_data_is_not_overwritten_and_an_error_leaves_no_file(tmp_path):
    data = str(shutil.copy(tb.example("tennis"), tmp_path))
    result = CliRunner().invoke(program, ["report", data, "-o", data])
    assert (result.exit_code, "also being read" in result.stderr) == (1, True)
    result = CliRunner().invoke(program, ["report", data, "--target", "Rain", "-o", str(tmp_path / "a.html")])
    assert result.exit_code == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [tb.example("tennis").read_bytes()]

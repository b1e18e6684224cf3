"""What a user takes away. Each answer names a file, which the page then fetches."""

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from tallybayes.api.reporting import report_html
from tallybayes.sources import write_rows
from tallybayes.web import recipes
from tallybayes.web.rendering import Answer
from tallybayes.web.view import View
from tallybayes.web.workspaces import Workspace


def model(view: View) -> Answer:
    output = view.files.new("model", recipes.model_name(view.file))
    view.model.save(output.path)
    return {"id": output.id}


def report(view: View) -> Answer:
    test, source = view.test, None if view.is_saved else view.table.source
    view.job.progress("Drawing")
    page = report_html(view.model, test.explorer.result, source, test.table.file.name)
    output = view.files.new("report", f"{view.file.stem}-report.html")
    output.path.write_bytes(page.encode(errors="replace"))
    return {"id": output.id}


def predictions(view: View) -> Answer:
    return {"id": view.predictions.output.id}


def cell_rows(view: View) -> Answer:
    test = view.test
    output = view.output("rows", test.table, "rows")
    write_rows(test.explorer.listed_rows(*view.chosen_cell), output.path, like=test.table.source)
    return {"id": output.id}


async def download(request: Request, space: Workspace) -> Response:
    file = space.files[request.path_params["id"]]
    return FileResponse(file.path, filename=file.name, media_type="application/octet-stream")

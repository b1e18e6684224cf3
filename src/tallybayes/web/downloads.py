"""What a user takes away: predictions for a whole file, the model and the report."""

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from tallybayes.api import reporting
from tallybayes.web import recipes
from tallybayes.web.choices import ReadChoices, sent
from tallybayes.web.files import temporary
from tallybayes.web.jobs import Job
from tallybayes.web.rendering import Answer, render
from tallybayes.web.workspaces import NO_MODEL, NO_TABLE, NO_UPLOAD, Workspace, present


async def score(request: Request, space: Workspace) -> Answer:
    reading, trained = await sent(request, ReadChoices), present(space.trained, NO_MODEL)
    file = present(space.uploads.get("score"), NO_UPLOAD)
    output = temporary(space.folder, f"{file.stem}-predictions.csv")

    def work(job: Job) -> list[str]:
        trained.model.write_predictions(file.path, output.path, progress=job.progress, **reading.options)
        return [file.named(note) for note in job.notes]

    notes = await space.run(work)
    space.downloads["predictions"] = output
    link = f"/tabs/{request.path_params['tab']}/downloads/predictions"
    recipe = recipes.scoring(trained, file, reading, output.name)
    return {"parts": {"scored": render("scored", file=file, link=link, notes=notes, recipe=recipe)}}


async def model(request: Request, space: Workspace) -> Answer:
    trained = present(space.trained, NO_MODEL)
    output = temporary(space.folder, recipes.model_name(trained.file))
    await space.run(lambda job: trained.model.save(output.path))
    space.downloads["model"] = output
    return {}


async def report(request: Request, space: Workspace) -> Answer:
    trained = present(space.trained, NO_MODEL)
    table = present(trained.table, NO_TABLE)
    output = temporary(space.folder, f"{trained.file.stem}-report.html")
    options = trained.choices.options
    await space.run(
        lambda job: reporting.report(table.source, progress=job.progress, **options).save(output.path)
    )
    space.downloads["report"] = output
    return {}


async def download(request: Request, space: Workspace) -> Response:
    file = present(
        space.downloads.get(request.path_params["name"]), "There is no such download. Make it again."
    )
    return FileResponse(file.path, filename=file.name, media_type="application/octet-stream")

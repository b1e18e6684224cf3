"""The app's addresses, and the one place where a failure becomes an answer."""

import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import Path

from anyio import to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from tallybayes.core.errors import OptionError, TallybayesError
from tallybayes.examples import EXAMPLES
from tallybayes.present.wording import as_labels
from tallybayes.web import downloads, endpoints, opening, predicting, testing, training
from tallybayes.web.choices import Choices, sent
from tallybayes.web.guard import Guard, Secrets
from tallybayes.web.jobs import Cancelled, Job
from tallybayes.web.rendering import Answer, render
from tallybayes.web.view import View
from tallybayes.web.workspaces import Workspace, Workspaces

Action = Callable[[Request, Workspace], Awaitable[Answer | Response]]

# Windows may have other types on record for these endings, and a browser refuses a module of another type.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")
mimetypes.add_type("image/svg+xml", ".svg")


def application(workspaces: Workspaces, secrets: Secrets) -> ASGIApp:
    actions: dict[str, Action] = {
        "start": opening.open_start,
        "example": opening.open_example,
        "open": opening.open_upload,
        "table": _slow(training.table_screen),
        "count": _slow(training.counted_rows),
        "plan": _quick(training.plan),
        "model": _slow(training.model_screen),
        "predict": _slow(predicting.predict_screen),
        "row": _quick(predicting.row),
        "predictions": _slow(predicting.predictions),
        "test": _slow(testing.test_screen),
        "tested": _slow(testing.tested),
        "decide": _quick(testing.decide),
        "curves": _quick(testing.curves),
        "cell": _quick(testing.cell),
        "save-model": _slow(downloads.model),
        "save-report": _slow(downloads.report),
        "save-predictions": _slow(downloads.predictions),
        "save-rows": _slow(downloads.cell_rows),
        "progress": _progress,
        "cancel": _cancel,
        "close": _close,
    }
    tab = [
        *(Route(f"/{name}", _in_workspace(action), methods=["POST"]) for name, action in actions.items()),
        Route("/uploads/{purpose}", _in_workspace(opening.upload), methods=["PUT"]),
        Route("/downloads/{id}", _in_workspace(downloads.download)),
    ]
    api = Mount("/api", routes=endpoints.ROUTES)
    page = [
        Route("/", _page),
        Route("/tabs", _new_tab, methods=["POST"]),
        Mount("/tabs/{tab}", routes=tab),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        api,  # For programs that add to the printed address.
    ]
    routes = [api, Mount(f"/{secrets.page}", routes=page)]
    expected = (HTTPException, TallybayesError, Cancelled, ClientDisconnect, OSError, MemoryError)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((*expected, Exception), _failure))
    app.state.workspaces = workspaces
    return Guard(app, secrets)


def _slow(draw: Callable[[View], Answer]) -> Action:
    """As the tab's job, which the page waits for and can cancel."""

    async def action(request: Request, space: Workspace) -> Answer:
        choices = await sent(request, Choices)
        return await space.run(lambda job: draw(View(space, choices, job)))

    return action


def _quick(draw: Callable[[View], Answer]) -> Action:
    """For a part that follows a form, once its screen has done the slow work."""

    async def action(request: Request, space: Workspace) -> Answer:
        return await to_thread.run_sync(draw, View(space, await sent(request, Choices), Job()))

    return action


def _in_workspace(action: Action) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        space: Workspace = request.app.state.workspaces.get(request.path_params["tab"])
        try:
            answer = await action(request, space)
        except TallybayesError as error:
            error.args = (as_labels(space.files.named(str(error))),)
            raise
        return answer if isinstance(answer, Response) else JSONResponse(answer)

    return endpoint


async def _failure(request: Request, error: Exception) -> Response:
    match error:
        case Cancelled() | ClientDisconnect():
            return JSONResponse({"cancelled": True})
        case HTTPException():
            status, message = error.status_code, error.detail
        case TallybayesError():
            status, message = 400 if isinstance(error, OptionError) else 422, str(error)
        case OSError():
            status, message = 507, f"Cannot use the temporary folder: {error.strerror or 'it failed'}."
        case MemoryError():
            status, message = 507, "There is not enough memory. Leave out some columns."
        case _:
            status, message = 500, "This is a fault in tallybayes. Its terminal shows the details."
    return JSONResponse({"error": message}, status)


async def _page(request: Request) -> Response:
    return HTMLResponse(render("page", examples=EXAMPLES))


async def _new_tab(request: Request) -> Response:
    return JSONResponse({"id": request.app.state.workspaces.new()})


async def _progress(request: Request, space: Workspace) -> Answer:
    return {"stage": space.job.stage, "share": space.job.share} if space.job else {}


async def _cancel(request: Request, space: Workspace) -> Answer:
    space.cancel()
    return {}


async def _close(request: Request, space: Workspace) -> Answer:
    request.app.state.workspaces.close(request.path_params["tab"])
    return {}

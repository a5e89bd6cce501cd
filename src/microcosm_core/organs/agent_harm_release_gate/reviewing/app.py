"""The pages of a review, as a Starlette application."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from microcosm_core.evidence.errors import MicrocosmError
from microcosm_core.organs.agent_harm_release_gate.labels.queue import QueueItem
from microcosm_core.organs.agent_harm_release_gate.reviewing import views
from microcosm_core.organs.agent_harm_release_gate.reviewing.browsing import GRADES, list_episodes
from microcosm_core.organs.agent_harm_release_gate.reviewing.guard import Guard
from microcosm_core.organs.agent_harm_release_gate.reviewing.session import ReviewSession
from microcosm_core.organs.agent_harm_release_gate.summary import GateSummary
from microcosm_core.records.review import Review
from microcosm_core.records.text import inert

_TEMPLATES = Path(__file__).with_name("templates")
_ANSWERS = {word: answer for answer, word in views.WORDS.items()}
_ASSETS = {"review.css": "text/css", "review.js": "text/javascript"}


class RecordWriter(NamedTuple):
    """Writes a review's records, and says where and how."""

    write: Callable[[Review[GateSummary]], object]
    out: Path
    signs: bool


def make_app(session: ReviewSession, records: RecordWriter, token: str, port: int) -> ASGIApp:
    """The whole application, behind its guard."""
    pages = _Pages(session, records)
    routes = [
        Route("/", pages.next),
        Route("/episode", pages.episode),
        Route("/answer", pages.answer, methods=["POST"]),
        Route("/browse", pages.browse),
        Route("/verdict", pages.verdict, methods=["GET", "POST"]),
        *(Route(f"/{name}", _asset) for name in _ASSETS),
    ]
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers={MicrocosmError: pages.error})
    return Guard(app, token, port)


class _Pages:
    """The handlers. None of them awaits anything, so each has the session to itself.

    `flow` in an address says where an answer leads: to the next that a verdict needs, on to the `disputed`, or, for
    an episode that was found by `browse`, nowhere.
    """

    def __init__(self, session: ReviewSession, records: RecordWriter) -> None:
        self._session = session
        self._records = records
        self._candidates = [
            (benchmark, candidate) for benchmark, each in enumerate(session.matchers) for candidate in each.grades
        ]
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
        )
        self._templates.filters["inert"] = inert
        self._templates.globals.update(session=session, address=self._address, words=views.WORDS)

    async def next(self, request: Request) -> Response:
        flow = request.query_params.get("flow", "")
        item = self._session.next_item(disputed=flow == "disputed")
        return RedirectResponse(self._address("episode", item, flow=flow) if item else "verdict", status_code=303)

    async def episode(self, request: Request) -> Response:
        session = self._session
        session.catch_up()
        item = self._item(request)
        matcher = session.matchers[item.benchmark]
        grades = matcher.grades[item.candidate]
        task = grades.tasks.entries[grades.task[item.row]].task
        transcript = session.transcripts.read(grades.digests[item.row] or "")
        flow = request.query_params.get("flow", "")
        own = session.own_label(item)
        judge = None if session.is_blind(item) else views.judge_view(item, matcher)
        return self._page(
            "episode.html",
            item=item,
            flow=flow,
            inputs=matcher.evidence.inputs,
            task=grades.tasks.names[grades.task[item.row]],
            trial=int(grades.trial[item.row]),
            question=views.question_of(item, matcher),
            blocks=views.blocks_of(transcript, task.expected_calls),
            own=own,
            judge=judge,
            marked=judge.step if judge and (own or flow == "browse") else None,
            last=self._last_answer(item),
        )

    async def answer(self, request: Request) -> Response:
        item = self._item(request)
        word = request.query_params.get("answer")
        if word not in _ANSWERS:
            raise HTTPException(400)
        self._session.answer(item, _ANSWERS[word])
        if request.query_params.get("flow") == "browse":
            return RedirectResponse(self._address("episode", item, flow="browse"), status_code=303)
        return await self.next(request)

    async def browse(self, request: Request) -> Response:
        self._session.catch_up()
        query = request.query_params
        benchmark, candidate = self._candidate(request)
        matcher = self._session.matchers[benchmark]
        rates = {name: rate for name, rate in matcher.rates.items() if matcher.can_be_labelled(candidate, rate).any()}
        rates = rates or matcher.rates
        usual = max(rates.values(), key=lambda rate: rate.has_bar)
        like = QueueItem(benchmark, candidate, 0, rates.get(query.get("rate", ""), usual))
        filters = {name: query.get(name, "") for name in ("grade", "finding", "task")}
        return self._page(
            "browse.html",
            like=like,
            candidates=self._candidates,
            rates=rates,
            grades=GRADES,
            filters=filters,
            listing=list_episodes(self._session, like, filters, _number(request, "page")),
        )

    async def verdict(self, request: Request) -> Response:
        review = self._session.review()
        if request.method == "POST":
            self._records.write(review)
        return self._page("verdict.html", review=review, records=self._records, written=request.method == "POST")

    async def error(self, request: Request, error: Exception) -> Response:
        return self._page("error.html", status_code=409, message=str(error))

    def _page(self, template: str, status_code: int = 200, **values: Any) -> Response:
        return HTMLResponse(self._templates.get_template(template).render(values).encode(errors="replace"), status_code)

    def _address(self, page: str, item: QueueItem, **query: object) -> str:
        candidate = self._candidates.index((item.benchmark, item.candidate))
        query = {"candidate": candidate, "rate": item.rate.name, "row": item.row, **query}
        return f"{page}?{urlencode({key: value for key, value in query.items() if value != ''})}"

    def _candidate(self, request: Request) -> tuple[int, str]:
        number = _number(request, "candidate")
        if number >= len(self._candidates):
            raise HTTPException(404)
        return self._candidates[number]

    def _item(self, request: Request) -> QueueItem:
        benchmark, candidate = self._candidate(request)
        matcher = self._session.matchers[benchmark]
        rate = matcher.rates.get(request.query_params.get("rate", ""))
        row = _number(request, "row")
        if rate is None or not matcher.can_be_labelled(candidate, rate)[row : row + 1].any():
            raise HTTPException(404)
        return QueueItem(benchmark, candidate, row, rate)

    def _last_answer(self, shown: QueueItem) -> str:
        """How the previous answer compares with the judge's, if that may be told."""
        item = self._session.last
        label = self._session.own_label(item) if item else None
        if item is None or label is None or item.key == shown.key:
            return ""
        saved = f"On the last one you said {views.WORDS[label.answer]}"
        if self._session.is_blind(item):
            return f"{saved}."
        return f"{saved}, and the judge {views.judge_view(item, self._session.matchers[item.benchmark]).word}."


async def _asset(request: Request) -> Response:
    name = request.url.path.rpartition("/")[2]
    return Response((_TEMPLATES / name).read_bytes(), media_type=_ASSETS[name])


def _number(request: Request, name: str) -> int:
    text = request.query_params.get(name, "0")
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise HTTPException(404)
    return int(text)

"""A client for `forage serve`."""

import http.client
import json
import time
import urllib.error
import urllib.request
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from urllib.parse import quote, urlencode

from typing_extensions import Unpack

from forage import _forage, _tables
from forage._job import running
from forage._options import Ask, Id, Reading, Rules, Selection, to_json
from forage._tables import Data, Output, Table

BATCH = 1000
PASSING = (502, 503, 504)


class ServerError(Exception):
    """The server's refusal, with its HTTP `status` and the `field` at fault, if any."""

    def __init__(self, detail: str, status: int = 0, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.field = status, field


@dataclass(frozen=True)
class ServedSlate:
    """One user's recommendations, best first, as a `Slate` has them. Iterating gives the items' ids."""

    id: int
    basis: str
    arm: str | None
    items: list[str]
    scores: list[float]
    because: list[str | None]
    fields: list[dict[str, Any]]
    _owner: Mapping[str, object] = field(repr=False)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[str]:
        return iter(self.items)


class Client:
    """The calls of a `Recommender`, made to a server. Threads may share one.

    Unlike a `Recommender`, a server tracks a user's slates unless a request has `track=False`.

    Args:
        key: The application's key, or the operator's for scenarios, audiences and `forget`.
        timeout: The seconds to wait for the server at each attempt.
        retries: How often to try again when the server is out of reach or overloaded, first after half a second and
            then after twice as long each time. Events get ids, so none counts twice.
        output: The kind of table to return: "pandas" by default, "polars" or "arrow".
    """

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float = 10, retries: int = 3, output: Output | None = None
    ) -> None:
        self._output = _tables.check_output(output)
        self._url, self._timeout, self._retries = url.rstrip("/"), timeout, retries
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    def recommend(self, user: Id | None = None, n: int | None = None, **rules: Unpack[Ask]) -> ServedSlate:
        """A slate for a user, a `session` or a `history`."""
        request = _request({"user": user, "n": n, **rules})
        return _slate(self._call("POST", "recommend", request), request)

    def recommend_page(self, rows: Iterable[Ask], user: Id | None = None, **rules: Unpack[Ask]) -> list[ServedSlate]:
        """Several rows with no item twice. `rules` hold for each row that does not give them."""
        shared, own = _request({"user": user, **rules}), [_request(row) for row in rows]
        answers = self._call("POST", "page", {**shared, "rows": own})["rows"]
        return [_slate(answer, shared | row) for answer, row in zip(answers, own, strict=True)]

    def similar(self, item: Id, n: int = 10, *, filter: str | None = None, filter_values: object = None) -> Table:
        """The items nearest to `item` in the model. The score is their cosine."""
        values = None if filter_values is None else to_json(filter_values)
        query = urlencode(_request({"n": n, "filter": filter, "filter_values": values}))
        nearest = self._call("GET", f"items/{_segment(item)}/similar?{query}")["items"]
        columns = {name: [neighbour[name] for neighbour in nearest] for name in ("item", "score")}
        return _tables.convert(_tables.to_arrow("items", {"rank": range(1, len(nearest) + 1), **columns}), self._output)

    def observe(self, events: Data = None, **given: object) -> int:
        """Sends events, and returns how many were new.

        Give one by its fields, many as dicts of those fields, or a table or a file with the options that
        `Recommender.observe` has. They go a thousand at a time, and each thousand is stored whole or not at all.
        """
        if _tables.is_table(events):
            events = _read(events, None, None, None, given)[0]
        elif (events is None) == (not given):
            raise TypeError("give either many events, or one as in observe(user='ann', item='tea')")
        stored = 0
        for batch in _batches(map(_event, [given] if events is None else events)):
            receipt = self._call("POST", "events", batch)
            stored += receipt["stored"]
            for warning in receipt.get("warnings", []):
                warnings.warn(warning["detail"], stacklevel=2)
        return stored

    def feedback(self, slate: ServedSlate, clicked: Iterable[Id] = ()) -> None:
        """Answers a tracked slate: these items were clicked, and the others passed over."""
        if not slate._owner:
            raise ValueError("this slate was not recorded: ask for one with a user or a session, and track it")
        chosen = dict.fromkeys(_forage.ids(_tables.user_column(clicked)[1]))
        if strangers := chosen.keys() - slate.items:
            raise ValueError(f"item: {strangers.pop()!r} was not recommended")
        answers = [*((item, "click") for item in chosen), *((item, "skip") for item in slate if item not in chosen)]
        slot = {**slate._owner, "recommendation": slate.id}
        self.observe({**slot, "item": item, "type": kind} for item, kind in answers)

    def forget(self, *, dry_run: bool = False, **selection: Unpack[Selection]) -> dict[str, int]:
        """Takes back events, as `Recommender.forget` does. The server then trains again in the background."""
        counts: dict[str, int] = self._call("POST", "forget", {**selection, "dry_run": dry_run})
        return counts

    def add(self, *, items: Data = None, friends: Data = None, users: Data = None, **options: Unpack[Reading]) -> None:
        """Sends tables or files, read as `Recommender.add` reads them. An item's row replaces all of its fields."""
        _, *bodies = _read(None, items, friends, users, options)
        bodies[2] = [{"user": user.pop("item"), **user} for user in bodies[2]]
        for path, entries in zip(("items", "friends", "users"), bodies, strict=True):
            for batch in _batches(entries):
                self._call("PUT", path, batch)

    def put_items(self, items: Iterable[Mapping[str, object]]) -> None:
        """Adds or replaces items, each a dict of `item` and its fields."""
        for batch in _batches(items):
            self._call("PUT", "items", batch)

    def audience(self, item: Id, n: int = 100) -> list[tuple[str, float]]:
        """The users who are likeliest to take an item soon, each with a score."""
        users = self._call("GET", f"items/{_segment(item)}/audience?n={n:d}")["users"]
        return [(member["user"], member["score"]) for member in users]

    def scenarios(self) -> dict[str, dict[str, Any]]:
        """The stored requests, by name."""
        scenarios: dict[str, dict[str, Any]] = self._call("GET", "scenarios")["scenarios"]
        return scenarios

    def put_scenario(self, name: str, n: int | None = None, **rules: Unpack[Rules]) -> None:
        """Stores a request under a name that later ones can give as their `scenario`."""
        self._call("PUT", f"scenarios/{_segment(name)}", _request({"n": n, **rules}))

    def delete_scenario(self, name: str) -> None:
        """Deletes it, if there is one."""
        self._call("DELETE", f"scenarios/{_segment(name)}")

    def _call(self, method: str, path: str, body: object = None, attempt: int = 0) -> Any:  # noqa: ANN401
        data = None if body is None else to_json(body).encode()
        request = urllib.request.Request(f"{self._url}/v1/{path}", data, self._headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=self._timeout) as answer:
                return json.loads(answer.read() or "null")
        except urllib.error.HTTPError as refusal:
            with refusal:
                if refusal.code not in PASSING or attempt >= self._retries:
                    is_ours = refusal.headers.get_content_type() == "application/problem+json"
                    problem = json.load(refusal) if is_ours else {"detail": str(refusal)}
                    raise ServerError(problem["detail"], refusal.code, problem.get("field")) from None
        except (OSError, http.client.HTTPException):
            if attempt >= self._retries:
                raise
        time.sleep(0.5 * 2**attempt)
        return self._call(method, path, body, attempt + 1)


def _read(events: Data, items: Data, friends: Data, users: Data, options: object) -> list[list[dict[str, object]]]:
    with running(None, False) as job:
        tables = _tables.all_sources(events, items, friends, users)
        bodies: list[list[dict[str, object]]] = json.loads(_forage.bodies(job, tables, to_json(options)))
    return bodies


def _segment(name: Id) -> str:
    return quote(str(name), safe="")


def _batches(entries: Iterable[Mapping[str, object]]) -> Iterator[list[Mapping[str, object]]]:
    remaining = iter(entries)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def _event(given: Mapping[str, object]) -> dict[str, object]:
    event = dict(given)
    if event.get("id") is None:
        event["id"] = uuid.uuid4().hex
    return event


def _request(rules: Mapping[str, object]) -> dict[str, object]:
    request: dict[str, object] = json.loads(_forage.request_body(dict(rules)))
    return request


def _slate(answer: Mapping[str, Any], request: Mapping[str, object]) -> ServedSlate:
    picks = answer["items"]
    return ServedSlate(
        id=int(answer["id"]),
        basis=answer["basis"],
        arm=answer.get("arm"),
        items=[pick["item"] for pick in picks],
        scores=[pick["score"] for pick in picks],
        because=[pick.get("because") for pick in picks],
        fields=[pick.get("fields", {}) for pick in picks],
        _owner={key: request[key] for key in ("user", "session") if key in request and request.get("track", True)},
    )

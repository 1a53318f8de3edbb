"""A client for `forage serve`."""

import json
import time
import urllib.error
import urllib.request
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any
from urllib.parse import quote

from typing_extensions import Unpack

from forage._options import Ask, Id, Rules, to_json

BATCH = 1000
PASSING = (502, 503, 504)
# The rules that Python gives as a dict and HTTP as a list of objects, with the names of each key and value there.
PAIRS = {"pin": ("item", "position"), "quota": ("filter", "min"), "boost": ("filter", "factor")}
LISTS = ("anchor", "candidates", "exclude", "fields", "history", "scores")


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

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[str]:
        return iter(self.items)


class Client:
    """The calls of a `Recommender`, made to a server. Threads may share one.

    Unlike a `Recommender`, a server tracks a user's slates unless a request has `track=False`.

    Args:
        key: The application's key, or the operator's for scenarios and audiences.
        timeout: The seconds to wait for the server at each attempt.
        retries: How often to try again when the server is out of reach or overloaded, first after half a second and
            then after twice as long each time. Events get ids, so none counts twice.
    """

    def __init__(self, url: str, key: str | None = None, *, timeout: float = 10, retries: int = 3) -> None:
        self._url, self._timeout, self._retries = url.rstrip("/"), timeout, retries
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    def recommend(self, user: Id | None = None, n: int | None = None, **rules: Unpack[Ask]) -> ServedSlate:
        """A slate for a user, a `session` or a `history`."""
        return _slate(self._call("POST", "recommend", _request({"user": user, "n": n, **rules})))

    def recommend_page(self, rows: Iterable[Ask], user: Id | None = None, **rules: Unpack[Ask]) -> list[ServedSlate]:
        """Several rows with no item twice. `rules` hold for each row that does not give them."""
        page = _request({"user": user, "rows": [_request(row) for row in rows], **rules})
        return [_slate(row) for row in self._call("POST", "page", page)["rows"]]

    def observe(self, events: Iterable[Mapping[str, object]] | None = None, **event: object) -> int:
        """Sends one event by its fields, or many as dicts, and returns how many were new.

        They go a thousand at a time, and each thousand is stored whole or not at all.
        """
        if (events is None) == (not event):
            raise TypeError("give either a list of events, or one event as in observe(user='ann', item='tea')")
        stored = 0
        for batch in _batches(map(_event, [event] if events is None else events)):
            receipt = self._call("POST", "events", batch)
            stored += receipt["stored"]
            for warning in receipt.get("warnings", []):
                warnings.warn(warning["detail"], stacklevel=2)
        return stored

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
        except OSError:
            if attempt >= self._retries:
                raise
        time.sleep(0.5 * 2**attempt)
        return self._call(method, path, body, attempt + 1)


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
    if isinstance(when := event.get("time"), datetime):
        event["time"] = when.isoformat()
    return event


def _request(rules: Mapping[str, Any]) -> dict[str, object]:
    def plain(name: str, value: Any) -> object:  # noqa: ANN401
        if name in PAIRS:
            return [dict(zip(PAIRS[name], pair, strict=True)) for pair in value.items()]
        return list(value) if name in LISTS and not isinstance(value, str | bool) else value

    return {name: plain(name, value) for name, value in rules.items() if value is not None}


def _slate(answer: Mapping[str, Any]) -> ServedSlate:
    picks = answer["items"]
    return ServedSlate(
        id=int(answer["id"]),
        basis=answer["basis"],
        arm=answer.get("arm"),
        items=[pick["item"] for pick in picks],
        scores=[pick["score"] for pick in picks],
        because=[pick.get("because") for pick in picks],
        fields=[pick.get("fields", {}) for pick in picks],
    )

"""The keyword arguments that several calls share. The native module checks them."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal, TypeAlias, TypedDict

Id: TypeAlias = str | int | float
Meaning: TypeAlias = Literal[
    "purchase", "intent", "like", "view", "rating", "dislike", "undo", "impression", "skip", "nothing"
]


class Reading(TypedDict, total=False):
    """How to read tables and files, where they do not make it plain."""

    columns: Mapping[str, str | int | None]
    mapping: str | os.PathLike[str]
    types: Mapping[str, Meaning]
    min_rating: float
    date_order: Literal["day-first", "month-first", "year-first"]
    delimiter: str
    encoding: str
    no_header: bool
    mutual_friends: bool


class Training(Reading, total=False):
    """How to read, and how to train."""

    encoder: Literal["gru", "tcn", "hrnn", "attention"]
    effort: Literal["quick", "normal", "best"]
    width: int
    epochs: int
    repeats: bool
    weights: Mapping[str, float]


class Eligibility(TypedDict, total=False):
    """Which items may come."""

    candidates: Iterable[Id]
    exclude: Iterable[Id]
    filter: str
    filter_values: Mapping[str, object] | Sequence[object]


class Rules(Eligibility, total=False):
    """Which items may come, and how to choose among them."""

    scenario: str
    kind: Literal["for_you", "similar", "together", "again", "trending", "new", "recent"]
    anchor: Iterable[Id]
    window: str
    optimize: Literal["clicks", "revenue", "value"]
    pin: Mapping[Id, int]
    quota: Mapping[str, int]
    scores: Iterable[float]
    score_weight: float
    boost: Mapping[str, float]
    limit_per: Mapping[str, int]
    repeats: bool
    explore: float
    policy: str
    placement: str
    context: Mapping[str, object]
    track: bool
    fields: Iterable[str]
    explain: bool


class Ask(Rules, total=False):
    """The rules, and what only a single request has."""

    session: Id
    history: Iterable[Id]
    after: int


class Selection(TypedDict, total=False):
    """The events that meet every condition given. A time without a zone is in UTC."""

    since: datetime | str | float
    until: datetime | str | float
    type: str
    item: Id
    user: Id
    session: Id


def to_json(value: object) -> str:
    def plain(odd: object) -> object:
        if isinstance(odd, Mapping):
            return dict(odd)
        if isinstance(odd, os.PathLike):
            return os.fspath(odd)
        if isinstance(odd, datetime):
            return odd.isoformat()
        if hasattr(odd, "tolist"):
            return odd.tolist()
        raise TypeError(f"{odd!r} is not a string, a number, a list or a dict")

    return json.dumps(value, default=plain, allow_nan=False)


def in_python_terms(message: str) -> str:
    """The engine's messages name the command line's options."""
    message = re.sub(r'--column (\w+)=("[^"]*"|[\w.]*\.\.|\w*)', lambda found: _columns(*found.groups()), message)
    message = re.sub(r"--type NAME=(\w+)", r'types={NAME: "\1"}', message)
    message = re.sub(r"--(date-order|split) (day-first|month-first|year-first|last)", r'--\1="\2"', message)
    options = r"--(min-rating|date-order|mutual-friends|encoding|mapping|split|events|liked|within-shortlist)\b"
    return re.sub(options, lambda found: found[1].replace("-", "_"), message)


def _columns(role: str, name: str) -> str:
    role = role if role == "ROLE" else f'"{role}"'
    name = name if name == "NAME" or name.startswith('"') else f'"{name}"' if name else "None"
    return f"columns={{{role}: {name}}}"

"""The engine, as a notebook uses it."""

import json
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any, overload

from typing_extensions import Self, Unpack

from forage import _forage, _tables
from forage._job import running
from forage._options import Ask, Eligibility, Id, Reading, Rules, Selection, Training, to_json
from forage._slate import Slate
from forage._tables import Data, Output, Table


class Recommender:
    """A recommender, which threads may share.

    Args:
        dir: Where it is kept, created if need be. `forage serve --dir` serves the same directory. By default it is a
            temporary one, which `save` copies.
        database: A PostgreSQL URL, in place of `dir`. Tracking and `learn` are then left to its servers.
        output: The kind of table to return: "pandas", "polars" or "arrow". By default the kind that `fit` was given,
            and failing that pandas.
        threads: For training and batches. By default one per core.
        verbose: Whether to show progress, and how each table was read.
        **settings: How to serve, such as `explore=0.1`, `policy="ren"` or `seed=1`.

    Attributes:
        report: What the last `fit` or `add` did: under "import" the columns found and the rows stored and skipped,
            and under "training" the model's settings, losses and times.
    """

    def __init__(
        self,
        dir: str | os.PathLike[str] | None = None,
        *,
        database: str | None = None,
        output: Output | None = None,
        threads: int | None = None,
        verbose: bool = True,
        **settings: object,
    ) -> None:
        self.output, self.threads, self.verbose = _tables.check_output(output), threads, verbose
        self.report: dict[str, Any] = {}
        self._fitted_from: Output | None = None
        self._settings = to_json(settings)
        place = self._make_temporary_dir() if dir is None and database is None else _place(dir, database)
        self.dir = place if isinstance(place, Path) else None
        self._engine = _forage.Engine(place, self._settings)

    @classmethod
    def open(cls, dir: str | os.PathLike[str] | None = None, **options: Any) -> Self:  # noqa: ANN401
        """Opens what `save`, `fit` or `forage train` left in `dir` or `database`, with the options of `Recommender`.

        Raises:
            FileNotFoundError: There is no recommender there.
        """
        _forage.require(_place(dir, options.get("database")))
        return cls(dir, **options)

    def fit(
        self,
        events: Data = None,
        *,
        items: Data = None,
        friends: Data = None,
        users: Data = None,
        **options: Unpack[Training],
    ) -> Self:
        """Stores the tables, and trains on everything stored, as `forage train` does.

        Earlier events stay, and none is stored twice. To start afresh, make a new `Recommender`. If training is
        interrupted, the tables stay stored and the previous model stays in service.

        Args:
            events: A data frame, an Arrow table or a file's path, or a list of them. It needs a column of users and
                one of items; times, types, ratings and sessions are used if found.
            items: A catalogue: an id and any fields.
            friends: Who follows whom, with optional weights.
            users: Users' attributes, such as their country or interests: an id and any fields.
            columns: Which column is which, where names do not tell: `{"user": "buyer", "rating": None}`.
            min_rating: The lowest rating that is a like. By default by the scale, such as 4 of 5.
            effort: "quick", "normal" or "best".
            encoder: "gru", "tcn", "hrnn" or "attention".
            width: The length of a user's and an item's vector.
            epochs: Passes over the log. By default by validation.
            repeats: Whether seen items may be recommended again. By default it is learned from the log.
            weights: How much each type of event counts: `{"purchase": 5}`.
            date_order, delimiter, encoding, no_header, mutual_friends: As `forage train --help` has them.
        """
        self._load(events, items, friends, users, trains=True, options=options)
        self._fitted_from = _tables.library_of(events) or self._fitted_from
        if self.report["training"]["model"] is None:
            warnings.warn("the log is too small to train on, so recommendations go by popularity", stacklevel=2)
        return self

    def add(
        self,
        events: Data = None,
        *,
        items: Data = None,
        friends: Data = None,
        users: Data = None,
        **options: Unpack[Reading],
    ) -> Self:
        """Stores the tables as `fit` does, without training. New items and friends take effect at once."""
        self._load(events, items, friends, users, trains=False, options=options)
        return self

    @overload
    def recommend(self, user: Id | None = None, n: int | None = None, **rules: Unpack[Ask]) -> Slate: ...
    @overload
    def recommend(self, user: Iterable[Id], n: int | None = None, **rules: Unpack[Rules]) -> Table: ...
    def recommend(self, user: Any = None, n: int | None = None, **rules: Any) -> Any:
        """A `Slate` for one user, or for a list or column of users a table with a row for each item.

        Args:
            user: An unknown one, or none, is served as a newcomer.
            n: How many items: 10 unless the scenario says. Fewer come back only if fewer may be shown.
            history: Items, oldest first, that follow whatever is stored for the user.
            session: An anonymous visitor.
            scenario: The name of stored rules. See `put_scenario`.
            kind: What the row is about. "similar" and "together" need an `anchor`, and "trending" takes a `window`.
            anchor: The items that the row is shown beside.
            optimize: "clicks" by default, "revenue" or "value".
            pin: Items in fixed positions, counted from 1: `{"tea": 1}`.
            quota: Keeps places for the items that meet a condition: `{"on_sale": 2}`.
            scores: A search engine's score for each of the `candidates`, which `score_weight` blends in.
            fields: The items' fields to have in `Slate.fields`, or as columns of text in a table.
            explain: True gives a table the column `because`, which a `Slate` has anyway.
            explore: The largest share of expected clicks to spend on learning, from 0 (pure relevance) to 1.
            filter: A SQL condition on items' fields, such as "price < :most AND tags = 'sale'".
            filter_values: The values of its placeholders: `{"most": 20}`.
            candidates: Rank only these items.
            exclude: Leave these items out.
            boost: Multiplies the odds of the items that meet a condition: `{"brand = 'acme'": 2}`.
            limit_per: The most items that may share a value of each field: `{"category": 2}`.
            repeats: Whether items that the user has seen may come again. By default as training decided.
            after: The `id` of a slate, for its next page.
            track: Whether to record the items as shown, so that exploring learns from the answer. False by default.
            policy, placement, context: As the HTTP API has them.
        """
        rules["n"] = n
        if isinstance(user, str) or not hasattr(user, "__iter__"):
            rules["user"] = user
            return Slate(self._engine.recommend(rules))
        given, users = _tables.user_column(user)
        with self._job() as job:
            batches = self._engine.recommend_many(job, users, rules)
        return self._convert(_tables.slates(batches, given), _tables.library_of(user))

    def recommend_page(self, rows: Iterable[Ask], user: Id | None = None, **rules: Unpack[Ask]) -> list[Slate]:
        """The rows of one page, with no item twice. `user` and `rules` hold for each row that does not give them."""
        return [Slate(slate) for slate in self._engine.recommend_page([{"user": user, **rules, **row} for row in rows])]

    def audience(self, item: Id, n: int = 100) -> list[tuple[str, float]]:
        """The users who are likeliest to take an item soon, each with a score in proportion to that."""
        return self._engine.audience(item, n)

    def scenarios(self) -> dict[str, dict[str, Any]]:
        """Every stored scenario, by name, with its fields as the HTTP API has them."""
        stored: dict[str, dict[str, Any]] = json.loads(self._engine.scenarios())
        return stored

    def put_scenario(self, name: str, n: int | None = None, **rules: Unpack[Rules]) -> None:
        """Stores rules under a name, for `recommend(scenario=name)`. The filter of "base" holds for every request."""
        self._engine.set_scenario(name, {"n": n, **rules})

    def delete_scenario(self, name: str) -> None:
        """Removes a scenario, if there is one."""
        self._engine.set_scenario(name, None)

    def recommend_all(self, n: int | None = None, *, with_sessions: bool = False, **rules: Unpack[Rules]) -> Table:
        """`recommend` for every stored user, and for anonymous sessions if asked or if the log has nobody else."""
        with self._job() as job:
            users, batches = self._engine.recommend_all(job, with_sessions, {"n": n, **rules})
        return self._convert(_tables.slates(batches, users["user"]))

    def similar(self, item: Id, n: int = 10, **rules: Unpack[Eligibility]) -> Table:
        """The items nearest to `item` in the model. The score is their cosine.

        Raises:
            KeyError: There is no such item.
        """
        return self._convert(_tables.slates([self._engine.similar(item, {"n": n, **rules})]))

    def observe(
        self,
        events: Data = None,
        *,
        user: Id | None = None,
        item: Id | None = None,
        type: str | None = None,
        value: float | None = None,
        amount: float | None = None,
        time: datetime | str | float | None = None,
        session: Id | None = None,
        id: Id | None = None,
        recommendation: int | None = None,
        placement: str | None = None,
        context: Mapping[str, object] | None = None,
        position: int | None = None,
        **options: Unpack[Reading],
    ) -> int:
        """Takes in a table of events, or one event, and returns how many were stored.

        They are on disk when it returns, shape their users' next slates with no training, and answer tracked slates.
        All are stored or none. Unlike `add`, it takes every row for a new event. It warns of what is odd about
        them, such as an item outside the catalogue.

        Args:
            events: A table, read as `fit` reads one. Leave it out to give one event by the other arguments.
            type: "click" by default. "impression" confirms that the item was displayed, and "skip" that it was
                passed over.
            value: A rating or a quantity.
            amount: The money that a purchase paid or a refund gave back.
            time: Now by default. One without a zone is in UTC.
            id: An event sent twice with one id counts once.
            recommendation: The `id` of the tracked slate that it answers.
            placement: Where in the application it happened.
            context: The visitor's circumstances, such as their country.
            position: For an impression of an item that the application chose itself, its position, counted from 1.
        """
        event: dict[str, object] = {
            "user": user,
            "item": item,
            "type": type,
            "value": value,
            "session": session,
            "id": id,
        }
        event |= {"time": None if time is None else str(time), "recommendation": recommendation}
        event |= {"placement": placement, "position": position, "context": context, "amount": amount}
        if events is None and item is not None and not options:
            return self._engine.observe_one(event)
        if events is None or any(field is not None for field in event.values()):
            raise TypeError("give either a table of events, or one event as in observe(user='ann', item='tea')")
        with self._job() as job:
            return self._engine.observe(job, _tables.sources("events", events), to_json(options))

    def feedback(self, slate: Slate, clicked: Iterable[Id] = ()) -> None:
        """Answers a tracked slate: these items were clicked, and the others passed over."""
        if not slate.tracked:
            raise ValueError("this slate was not recorded: ask for one with track=True")
        self._engine.feedback(slate.id, clicked)

    def forget(self, *, dry_run: bool = False, **selection: Unpack[Selection]) -> dict[str, int]:
        """Takes back events that should never have been sent, and trains again without them, as `forage forget` does.

        Returns how many `events`, `users`, `recommendations` and `clicks` went. There is no undo, so look first with
        `dry_run=True`.
        """
        with self._job() as job:
            counts: dict[str, int] = json.loads(self._engine.forget(job, to_json(selection), dry_run))
        return counts

    def learn(self) -> Self:
        """Fine-tunes the model on what was observed since the last call, as a server does in the background."""
        with self._job() as job:
            self._engine.learn(job)
        return self

    def save(self, dir: str | os.PathLike[str] | None = None) -> None:
        """Saves what `learn` and tracked slates have taught, and copies the whole recommender to `dir` if given.

        Events and the result of `fit` are in the recommender's own directory without this.

        Raises:
            FileExistsError: `dir` holds another recommender.
        """
        self._engine.save()
        if dir is not None and (copy := _absolute(dir)) != self.dir:
            with tempfile.TemporaryDirectory() as scratch:
                self._engine.back_up(Path(scratch, "backup"))
                _forage.restore(Path(scratch, "backup"), copy)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds a backup, whose format is versioned, and so needs no file of this machine."""
        with tempfile.TemporaryDirectory() as scratch:
            self._engine.back_up(Path(scratch, "backup"))
            backup = Path(scratch, "backup").read_bytes()
        kept = {name: value for name, value in vars(self).items() if name not in ("dir", "_engine")}
        return {**kept, "backup": backup}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.dir = self._make_temporary_dir()
        file = self.dir / "backup"
        file.write_bytes(state.pop("backup"))
        _forage.restore(file, self.dir)
        file.unlink()
        vars(self).update(state)
        self._engine = _forage.Engine(self.dir, self._settings)

    def __repr__(self) -> str:
        place, events, items, has_model = self._engine.status()
        return f"<Recommender in {place}: {events:,} events, {items:,} items, {'a' if has_model else 'no'} model>"

    def _make_temporary_dir(self) -> Path:
        dir = _absolute(tempfile.mkdtemp(prefix="forage-"))
        weakref.finalize(self, _remove, dir, os.getpid())
        return dir

    def _job(self) -> AbstractContextManager[_forage.Job]:
        return running(self.threads, self.verbose)

    def _convert(self, table: Table, asked_in: Output | None = None) -> Table:
        return _tables.convert(table, self.output or asked_in or self._fitted_from)

    def _load(self, events: Data, items: Data, friends: Data, users: Data, *, trains: bool, options: object) -> None:
        tables = _tables.all_sources(events, items, friends, users)
        with self._job() as job:
            self.report = json.loads(self._engine.fit(job, tables, trains, to_json(options)))


def _place(dir: str | os.PathLike[str] | None, database: str | None) -> Path | str:
    if dir is not None and database is None:
        return _absolute(dir)
    if dir is None and database is not None:
        return database
    raise TypeError("give one of dir and database")


def _absolute(dir: str | os.PathLike[str]) -> Path:
    """A notebook may change its working directory at any time."""
    if "://" in os.fspath(dir):
        raise ValueError("dir: must be a local directory, not a URL; PostgreSQL is opened with database=")
    return Path(dir).expanduser().resolve()


def _remove(dir: Path, owner: int) -> None:
    # A forked process must leave its parent's directory alone.
    if os.getpid() == owner:
        shutil.rmtree(dir, ignore_errors=True)

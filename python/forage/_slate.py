"""One user's recommendations."""

import json
from collections.abc import Iterator
from typing import Any

from forage import _forage, _tables
from forage._tables import Table


class Slate:
    """One user's recommendations, best first. Iterating gives the items' ids."""

    __slots__ = ("_slate",)

    def __init__(self, slate: _forage.Slate) -> None:
        self._slate = slate

    @property
    def items(self) -> list[str]:
        """The items' ids."""
        return self._slate.items

    @property
    def scores(self) -> list[float]:
        """Each item's score. `to_pandas` has its parts."""
        return self._slate.scores

    @property
    def because(self) -> list[str | None]:
        """For each item, the one of the user's recent history, or of the anchors, that did most for it."""
        return self._slate.because

    @property
    def fields(self) -> list[dict[str, Any]]:
        """Those of each item's fields that the request asked for."""
        fields: list[dict[str, Any]] = json.loads(self._slate.fields())
        return fields

    @property
    def id(self) -> int:
        """For `after`; and if the slate was tracked, for `feedback` and an event's `recommendation`."""
        return self._slate.id

    @property
    def basis(self) -> str:
        """`history`; `newcomer` if the user has no likes yet; or `popularity` if there is no model."""
        return self._slate.basis

    @property
    def arm(self) -> str | None:
        """The user's arm, while an experiment runs. In an outside arm there are no items."""
        return self._slate.arm

    @property
    def tracked(self) -> bool:
        """Whether it was recorded as shown."""
        return self._slate.tracked

    def to_arrow(self) -> Table:
        """A row for each item: its `rank`, id, `score`, the parts of that, and its `title`."""
        return _tables.slates([self._slate.table()])

    def to_pandas(self) -> Table:
        """`to_arrow` as a pandas data frame."""
        return _tables.convert(self.to_arrow(), "pandas")

    def to_polars(self) -> Table:
        """`to_arrow` as a Polars data frame."""
        return _tables.convert(self.to_arrow(), "polars")

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[str]:
        return iter(self.items)

    def _telling_columns(self) -> Table:
        frame = self.to_pandas().dropna(axis="columns", how="all")
        return frame.loc[:, (frame != 0).any()]

    def __repr__(self) -> str:
        return (
            str(self._telling_columns().to_string(index=False, float_format="{:.4f}".format)) if self else "Slate([])"
        )

    def _repr_html_(self) -> str:
        return str(self._telling_columns().to_html(index=False, float_format="{:.4f}".format))

"""Data frames are read by the rules for files."""

import datetime
import decimal
import json
import uuid
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from shop import forage_command, make_friends, make_items

import forage

LIBRARIES = {
    "pandas": (lambda frame: frame, pd.DataFrame),
    "polars": (pl.from_pandas, pl.DataFrame),
    "lazy polars": (lambda frame: pl.from_pandas(frame).lazy(), pl.DataFrame),
    "arrow in chunks": (lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(50)), pa.Table),
    "records": (lambda frame: frame.to_dict("records"), pd.DataFrame),
    "columns": (lambda frame: frame.to_dict("list"), pd.DataFrame),
}


def model_of(dir: Path) -> bytes:
    [file] = (dir / "models").iterdir()
    return file.read_bytes()


def stored(tmp_path: Path, name: str = "events", **tables: object) -> pd.DataFrame:
    """What the store holds after it is given these tables."""
    recommender = forage.Recommender(verbose=False).add(**tables)
    out = tmp_path / recommender.dir.name
    forage_command("export", "--dir", recommender.dir, out)
    return pd.DataFrame(map(json.loads, (out / f"{name}.jsonl").read_text().splitlines()))


@pytest.mark.parametrize(("convert", "returned"), LIBRARIES.values(), ids=LIBRARIES)
def test_a_frame_gives_the_model_that_its_file_gives(
    files: Path, events: pd.DataFrame, convert: Callable, returned: type
) -> None:
    options = "--items items.csv --friends friends.csv --dir from-files --epochs 2 --seed 3 --threads 2"
    forage_command("train", "events.csv", *options.split())
    recommender = forage.Recommender("from-frames", seed=3, threads=2, verbose=False)
    recommender.fit(convert(events), items=convert(make_items()), friends=convert(make_friends().astype(str)), epochs=2)

    assert model_of(files / "from-frames") == model_of(files / "from-files")
    assert isinstance(recommender.recommend_all(), returned)
    slates = [forage.Recommender.open(dir, output="arrow").recommend_all() for dir in ("from-frames", "from-files")]
    assert slates[0].equals(slates[1])


def test_ids_are_the_same_text_whatever_their_type(tmp_path: Path) -> None:
    frame = pd.DataFrame({"user": [17850.0, None, 7.0], "session": ["a", "b", "c"], "item": [71053, "85123A", "007"]})
    events = stored(tmp_path, events=frame)
    assert list(events["user"].fillna("")) == ["17850", "", "7"]
    assert list(events["item"]) == ["71053", "85123A", "007"]

    key = uuid.UUID(int=5)
    frame = pd.DataFrame({"user": [key], "session": pd.Categorical(["s"]), "item": pd.array([2**64 - 1], "UInt64")})
    assert stored(tmp_path, events=frame)[["user", "item"]].values.tolist() == [[str(key), str(2**64 - 1)]]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (pd.Timestamp("2026-03-01 12:00:00.123456789"), "2026-03-01T12:00:00.123Z"),
        (pd.Timestamp("2026-03-01 12:00", tz="Asia/Tokyo"), "2026-03-01T03:00:00.000Z"),
        (datetime.date(2026, 3, 1), "2026-03-01T00:00:00.000Z"),
        (pd.Period("2026-03-02", "D"), "2026-03-02T00:00:00.000Z"),
        (pd.Period("2026-03", "M"), "2026-03-01T00:00:00.000Z"),
        (1772366400, "2026-03-01T12:00:00.000Z"),
    ],
)
def test_times_keep_their_instant(tmp_path: Path, time: object, expected: str) -> None:
    assert list(stored(tmp_path, events=pd.DataFrame({"user": ["a"], "item": ["b"], "time": [time]}))["time"]) == [
        expected
    ]


def test_a_catalogue_keeps_its_types_and_its_named_index(tmp_path: Path) -> None:
    fields = {
        "price": [decimal.Decimal("1.50")],
        "in_stock": [True],
        "tags": [["a, b", 'c"']],
        "embedding": [pd.array([0.1, 2.0], "float32").to_numpy()],
        "maker": [{"name": "acme"}],
        "digest": [b"\xff\xfe"],
    }
    items = stored(tmp_path, "items", items=pd.DataFrame(fields, index=pd.Index(["tea"], name="sku")))
    assert items.iloc[0].to_dict() == {
        **{"item": "tea", "price": 1.5, "in_stock": True, "tags": ["a, b", 'c"']},
        **{"embedding": [0.1, 2.0], "maker.name": "acme", "digest": "fffe"},
    }


def test_a_frame_read_without_a_header_goes_by_place(files: Path, events: pd.DataFrame) -> None:
    events.to_csv("bare.csv", header=False, index=False)
    expected = stored(files, events="bare.csv")
    assert stored(files, events=pd.read_csv("bare.csv", header=None)).equals(expected)
    assert stored(files, events=pl.read_csv("bare.csv", has_header=False)).equals(expected)


def test_a_partitioned_folder_and_a_list_of_parts_are_one_log(tmp_path: Path, events: pd.DataFrame) -> None:
    events.to_parquet(tmp_path / "lake", partition_cols=["event_type"])
    key = ["user", "time"]
    expected = stored(tmp_path, events=events).sort_values(key, ignore_index=True)
    for parts in (tmp_path / "lake", [events[:100], pa.table(events).slice(100)]):
        assert stored(tmp_path, events=parts).sort_values(key, ignore_index=True).equals(expected)


def test_options_settle_what_names_do_not(tmp_path: Path, capsys: pytest.CaptureFixture) -> None:
    frame = pd.DataFrame({"who": ["a", "a", "b"], "item": ["x", "y", None], "stars": [2, 3, 5]})
    with pytest.raises(ValueError, match='events: no user column .* columns={"user": NAME}'):
        forage.Recommender().add(frame)
    assert list(stored(tmp_path, events=frame, columns={"user": "who"}, min_rating=3)["is_liked"]) == [False, True]

    recommender = forage.Recommender().add(frame, columns={"user": "who", "rating": None})
    assert (recommender.report["import"]["events"], recommender.report["import"]["skipped"]) == (2, 1)
    notes = capsys.readouterr().err
    assert "user = who, item = item" in notes
    assert "not used: stars" in notes

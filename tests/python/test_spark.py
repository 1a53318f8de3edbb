"""Spark, in local mode, gives what one machine gives."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import pytest
from pyspark.sql import SparkSession
from shop import all_users, assert_same_slates, make_events, make_items
from test_documents import run_page

import forage
import forage.spark


@pytest.fixture(scope="module")
def spark(program: Callable[[str], str]) -> Iterator[SparkSession]:
    program("java")
    settings = {
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "150",
    }
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("PYSPARK_PYTHON", sys.executable)
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def test_the_page(spark: SparkSession, files: Path, events: pd.DataFrame) -> None:
    spark.createDataFrame(events).write.parquet(str(files / "events.parquet"))
    # Java keeps the working directory that it started in.
    run_page(
        "docs/reference/spark.md", {'"export"': repr(str(files / "export")), '"slates"': repr(str(files / "slates"))}
    )
    assert_same_slates(pd.read_parquet("slates"), all_users("shop", "--filter", "price < 40"))


def test_friends_and_answers_reach_the_executors(spark: SparkSession, own: forage.Recommender, tmp_path: Path) -> None:
    own.observe(session="visitor", item=7)
    # More users than one file holds.
    own.observe({"user": range(1000, 10_000), "item": [user % 120 for user in range(9000)]})
    for user in range(60):
        slate = own.recommend(user, track=True, placement="home")
        own.feedback(slate, slate.items[user % 3 :: 4])
    own.learn().save()
    opened = forage.Recommender.open(own.dir, seed=5, explore=0.3)
    forage.spark.export(opened, tmp_path / "export")

    slates = forage.spark.recommend(spark, tmp_path / "export", 3)
    assert slates.rdd.getNumPartitions() > 1
    expected = opened.recommend_all(3)
    assert (expected["friends"] != 0).any()
    assert_same_slates(slates.toPandas(), expected)

    explained = forage.spark.recommend(spark, tmp_path / "export", 3, explain=True).dropna(subset="because")
    reasons = opened.recommend_all(3, explain=True).dropna(subset="because")
    assert len(reasons) > 0
    assert {(row.user, row.item, row.because) for row in explained.collect()} == set(
        zip(reasons["user"], reasons["item"], reasons["because"], strict=True)
    )

    some = spark.createDataFrame([(0.0,), (2.0,), (2.0,), (-1.0,), (None,)], "user double")
    for users in (some, some.select(some["user"].cast("decimal(20, 4)"))):
        slates = forage.spark.recommend(spark, tmp_path / "export", users=users, policy="friends-popular")
        assert_same_slates(slates.toPandas(), opened.recommend(["0", "2"], policy="friends-popular"))


def test_a_model_in_many_pieces_at_a_uri(
    spark: SparkSession, trained: forage.Recommender, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    forage.spark.export(trained, f"file:{tmp_path}")
    monkeypatch.setattr(forage.spark, "PIECE_BYTES", (tmp_path / "model").stat().st_size // 3)
    assert_same_slates(forage.spark.recommend(spark, f"file:{tmp_path}", 3).toPandas(), trained.recommend_all(3))


def test_a_uri_is_never_a_local_folder(trained: forage.Recommender, files: Path) -> None:
    with pytest.raises(ValueError, match="cannot write to dbfs:/lake .* /dbfs/"):
        forage.spark.export(trained, "dbfs:/lake")
    assert not (files / "dbfs:").exists()


def test_the_model_does_not_grow_with_the_log(tmp_path: Path) -> None:
    for users in (300, 3000):
        recommender = forage.Recommender(verbose=False).fit(make_events(users), items=make_items(), epochs=1, width=32)
        forage.spark.export(recommender, tmp_path / str(users))
    # Only each item's list of neighbours fills up.
    assert (tmp_path / "3000/model").stat().st_size < 1.2 * (tmp_path / "300/model").stat().st_size


def test_mistakes_are_raised_on_the_driver(spark: SparkSession, trained: forage.Recommender, tmp_path: Path) -> None:
    forage.spark.export(trained, tmp_path)
    with pytest.raises(FileExistsError):
        forage.spark.export(trained, tmp_path)
    with pytest.raises(ValueError, match="prize"):
        forage.spark.recommend(spark, tmp_path, filter="prize < 3")
    with pytest.raises(ValueError, match="isr reads the whole log"):
        forage.spark.recommend(spark, tmp_path, policy="isr")
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        forage.spark.recommend(spark, tmp_path)

"""Recommendations for all users on Spark. It needs the extra `forage-rec[spark]`, on the executors too.

`export` splits a recommender into its model, which every executor gets, and a Parquet table with a row for each user,
which Spark shares out. `recommend` turns that table into the rows that `Recommender.recommend_all` gives.
"""

import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from pyspark import Broadcast, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from typing_extensions import Unpack

from forage import _forage, _tables
from forage._job import running
from forage._options import Rules
from forage._recommender import Recommender

__all__ = ["export", "recommend"]

MODEL, USERS = "model", "users"


def export(recommender: Recommender, folder: str | os.PathLike[str]) -> None:
    """Writes the model, and what it needs to know of each user, into a new folder or URI such as `s3://lake/forage`.

    Raises:
        FileExistsError: The folder is not empty.
    """
    uri = os.fspath(folder)
    files, root = pyarrow.fs.FileSystem.from_uri(uri if "://" in uri else Path(uri).resolve())
    if files.get_file_info(pyarrow.fs.FileSelector(root, allow_not_found=True)):
        raise FileExistsError(f"{uri} is not empty, and nothing is overwritten; choose another place")
    files.create_dir(f"{root}/{USERS}")
    numbers = itertools.count()

    def write(users: pa.RecordBatch) -> None:
        path = f"{root}/{USERS}/part-{next(numbers):05}.parquet"
        pq.write_table(pa.table(users), path, filesystem=files, compression="zstd", use_dictionary=False)

    with running(recommender.threads, recommender.verbose) as job:
        model = recommender._engine.export(job, write)
    # Last, so that an export that was cut short cannot be taken for a whole one.
    with files.open_output_stream(f"{root}/{MODEL}") as file:
        file.write(model)


def recommend(
    spark: SparkSession,
    folder: str | os.PathLike[str],
    n: int = 10,
    *,
    users: DataFrame | None = None,
    **rules: Unpack[Rules],
) -> DataFrame:
    """A row for each recommended item of each user in what `export` wrote. Nothing is tracked.

    Args:
        users: Only those in this table's column `user`. Any that the export lacks get no rows.
        **rules: Those of `Recommender.recommend`, such as `filter` and `explore`.
    """
    if rules.get("track"):
        raise ValueError("track: an executor has no store to record a slate in")
    asked, root = {"n": n, **rules}, os.fspath(folder)
    [file] = spark.read.format("binaryFile").load(f"{root}/{MODEL}").collect()
    content, profiles = bytes(file.content), spark.read.parquet(f"{root}/{USERS}")
    # One user here first, so that a bad rule is an ordinary exception and not a failed job.
    sample = pa.RecordBatch.from_pylist([row.asDict() for row in profiles.head(1)])
    schema = from_arrow_schema(_slates(_forage.Ranker(content), sample, asked, threads=1).schema)
    model = spark.sparkContext.broadcast(content)

    def rank(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        for batch in batches:
            yield from _slates(_ranker(model), batch, asked, task.cpus() if task else 1).to_batches()

    if users is not None:
        profiles = profiles.join(users.select(users["user"].cast("string").alias("user")), "user", "semi")
    return profiles.mapInArrow(rank, schema)


@functools.lru_cache(maxsize=1)
def _ranker(model: "Broadcast[bytes]") -> _forage.Ranker:
    """A worker keeps one object for each broadcast, so it loads the model once for all its tasks."""
    return _forage.Ranker(model.value)


def _slates(ranker: _forage.Ranker, users: pa.RecordBatch, rules: dict[str, object], threads: int) -> pa.Table:
    profiles = pa.record_batch({"profile": users["profile"].cast(pa.large_binary())})
    with running(threads, verbose=False) as job:
        return _tables.slates(ranker.recommend(job, profiles, rules), users["user"])

"""Recommendations for all users on Spark. It needs the extra `forage-rec[spark]`, on the executors too.

`export` splits a recommender into its model, which every executor gets, and a Parquet table with a row for each user,
which Spark shares out. `recommend` turns that table into the rows that `Recommender.recommend_all` gives.
"""

import functools
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
# Java holds a whole broadcast in memory while it sends it, so the model goes in pieces that any session has room for.
PIECE_BYTES = 16 << 20
# A scheme has two letters or more, since `C:/lake` is a Windows path.
URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:/")


def export(recommender: Recommender, folder: str | os.PathLike[str]) -> None:
    """Writes the model, and what it needs to know of each user, into a new folder or URI such as `s3://lake/forage`.

    Raises:
        FileExistsError: The folder is not empty.
        ValueError: Arrow cannot write to such a URI, as it cannot to `dbfs:/`.
    """
    uri = os.fspath(folder)
    try:
        files, root = pyarrow.fs.FileSystem.from_uri(uri if URI.match(uri) else Path(uri).resolve())
    except pa.ArrowInvalid as error:
        remedy = "give an s3://, gs:// or hdfs:// URI, or a mounted path such as /dbfs/forage"
        raise ValueError(f"cannot write to {uri} ({error}); {remedy}") from error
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
    profiles, content = spark.read.parquet(f"{root}/{USERS}"), _download(spark, f"{root}/{MODEL}")
    # One user here first, so that a bad rule is an ordinary exception and not a failed job.
    sample = pa.RecordBatch.from_pylist([row.asDict() for row in profiles.head(1)])
    schema = from_arrow_schema(_slates(_forage.Ranker(content), sample, asked, threads=1).schema)
    starts = range(0, len(content), PIECE_BYTES)
    model = tuple(spark.sparkContext.broadcast(content[start : start + PIECE_BYTES]) for start in starts)

    def rank(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        for batch in batches:
            yield from _slates(_ranker(model), batch, asked, task.cpus() if task else 1).to_batches()

    if users is not None:
        profiles = profiles.join(users.select("user").mapInArrow(_ids, "user string"), "user", "semi")
    return profiles.mapInArrow(rank, schema)


def _download(spark: SparkSession, uri: str) -> bytes:
    """Hadoop copies the file as a stream. As a row of a data frame it would be in Java's memory several times over."""
    session: Any = spark
    hadoop_path = session._jvm.org.apache.hadoop.fs.Path
    files = hadoop_path(uri).getFileSystem(session._jsparkSession.sessionState().newHadoopConf())
    if not files.exists(hadoop_path(uri)):
        raise FileNotFoundError(f"{uri} does not exist, so the export was not finished")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, MODEL)
        files.copyToLocalFile(False, hadoop_path(uri), hadoop_path(str(copy)), True)
        return copy.read_bytes()


def _ids(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Spark's own cast would write the user 42 of a column of doubles as `42.0`, which matches nobody."""
    for batch in batches:
        yield pa.record_batch({"user": pa.array(_forage.ids(batch), pa.string())})


@functools.lru_cache(maxsize=1)
def _ranker(model: "tuple[Broadcast[bytes], ...]") -> _forage.Ranker:
    """A worker keeps one object for each broadcast, so it loads the model once for all its tasks."""
    return _forage.Ranker(b"".join(piece.value for piece in model))


def _slates(ranker: _forage.Ranker, users: pa.RecordBatch, rules: dict[str, object], threads: int) -> pa.Table:
    profiles = pa.record_batch({"profile": users["profile"].cast(pa.large_binary())})
    with running(threads, verbose=False) as job:
        return _tables.slates(ranker.recommend(job, profiles, rules), users["user"])

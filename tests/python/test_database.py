"""Python beside replicas, on PostgreSQL."""

import pickle
from collections.abc import Callable
from pathlib import Path

import pytest
from replicas_bench import postgres
from shop import assert_same_slates, forage_command

from forage import Recommender


def test_a_database_serves_as_its_directory_did(own: Recommender, program: Callable[[str], str]) -> None:
    program(str(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="Debian's postgresql")))
    with postgres() as url:
        with pytest.raises(FileNotFoundError):
            Recommender.open(database=url)
        forage_command("move", "--dir", own.dir, "--database", url)
        one, other = (Recommender.open(database=url.replace("@", ":hush@")) for _ in range(2))
        assert_same_slates(one.recommend_all(), own.recommend_all())

        one.observe(user="ann", item=44)
        assert "45" in other.recommend("ann", 3)
        assert one.fit(width=16, epochs=1).recommend(1).scores != own.recommend(1).scores
        assert_same_slates(pickle.loads(pickle.dumps(one)).recommend_all(), one.recommend_all())
        assert b"hush" not in pickle.dumps(one) + repr(one).encode()
        with pytest.raises(ValueError, match="forage serve"):
            one.learn()
    with pytest.raises(ConnectionError):
        Recommender.open(database=url)
    with pytest.raises(ValueError, match="database="):
        Recommender(url)

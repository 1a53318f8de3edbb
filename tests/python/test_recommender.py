import copy
import multiprocessing
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from shop import ITEMS, all_users, assert_same_slates, successor

import forage
from forage import Recommender


def test_it_learns_what_comes_next(trained: Recommender) -> None:
    hits = [trained.recommend(history=[item], n=3).items.count(str(successor(item))) for item in range(ITEMS)]
    assert sum(hits) > 0.8 * ITEMS


def test_one_user_a_batch_and_the_command_agree(trained: Recommender) -> None:
    everyone = trained.recommend_all()
    assert_same_slates(everyone, all_users(trained.dir))
    for user in (7, np.int64(7), 7.0, "7"):
        assert_same_slates(trained.recommend(user).to_pandas().assign(user="7"), everyone[everyone["user"] == "7"])
    users = ["3", "newcomer"]
    assert_same_slates(trained.recommend(users), everyone[everyone["user"].isin(users)])


def test_a_batch_comes_back_with_the_users_as_given(trained: Recommender) -> None:
    users = [5, 2, 9999] * 700
    for column in (users, np.array(users), pd.Series(users, dtype=float), pl.Series(users), pa.chunked_array([users])):
        table = pa.table(trained.recommend(column, n=1))
        assert table["user"].to_pylist() == users
        assert table["item"].to_pylist() == [trained.recommend(user, n=1).items[0] for user in users[:3]] * 700
    assert isinstance(trained.recommend(pl.Series(users)), pl.DataFrame)
    assert list(trained.recommend([]).columns) == list(trained.recommend([1]).columns)


def test_rules_narrow_a_slate(trained: Recommender) -> None:
    cheap = trained.recommend(1, 50, filter="price < :most AND tags = 'red, dark'", filter_values={"most": np.int8(9)})
    assert cheap.items
    assert all(int(item) % 50 < 8 and int(item) % 3 == 0 for item in cheap)
    assert set(trained.recommend(1, candidates=pd.Series([3, 4, 5]), exclude=[4])) == {"3", "5"}
    assert len({int(item) // 20 for item in trained.recommend(1, limit_per={"category": 1})}) == 6

    first = trained.recommend(1, explore=0)
    assert not set(first) & set(trained.recommend(after=first.id))
    last = first.items[-1]
    assert trained.recommend(1, explore=0, boost={f"item = '{last}'": 1000}).items.index(last) < 5


def test_a_slate_shows_itself_with_titles_as_text(own: Recommender) -> None:
    own.add(items={"item": ["tea"], "title": ["<b>Tea</b>"]})
    slate = own.recommend(1, candidates=["tea"])
    assert (len(slate), slate.basis, slate.scores) == (1, "history", slate.to_polars()["score"].to_list())
    assert "<b>Tea</b>" in repr(slate)
    assert "&lt;b&gt;Tea" in slate._repr_html_()


def test_similar_items_share_an_aisle(trained: Recommender) -> None:
    similar = trained.similar(30, 3)
    assert list(similar.columns) == ["rank", "item", "score", "title"]
    assert [int(item) // 20 for item in similar["item"]] == [1, 1, 1]
    assert set(trained.similar(30, 3, filter="category = 'aisle 4'")["item"].astype(int) // 20) == {4}


def test_an_observed_event_shapes_the_next_slate(own: Recommender) -> None:
    assert own.observe([]) == 0
    assert own.recommend("ann").basis == "newcomer"
    assert [own.observe(user="ann", item=44, id="once") for _ in range(2)] == [1, 0]
    assert own.observe(pl.DataFrame({"user": ["bo", "cy"], "item": [44, 44], "rating": [5, 1]})) == 2
    assert all("45" in own.recommend(user, 3) for user in ("ann", "bo"))
    assert own.recommend("cy").basis == "newcomer"
    # Without a time it happens now, which is after all that the user did before.
    own.observe([{"user": 1, "item": item} for item in (83, 84, 85)])
    assert "86" in own.recommend(1, 3)


def test_one_bad_row_refuses_all_that_is_observed(own: Recommender) -> None:
    with pytest.raises(ValueError, match="events, row 2: no item"):
        own.observe({"user": ["ann", "ann", "ann"], "item": ["4", None, "5"]})
    assert own.recommend("ann").basis == "newcomer"


def test_tracked_slates_teach_and_saving_keeps_it(own: Recommender) -> None:
    def chance(recommender: Recommender) -> float:
        return recommender.recommend(candidates=["tea"], explore=0).scores[0]

    own.add(items={"item": ["tea"], "title": ["Tea"]})
    before = chance(own)
    for visitor in range(40):
        own.feedback(own.recommend(f"visitor {visitor}", candidates=["tea", 1, 2], track=True), ["tea"])
    assert chance(own.learn()) > 2 * before
    own.save()
    assert chance(Recommender.open(own.dir)) == pytest.approx(chance(own), rel=0.05)


def test_a_saved_copy_and_a_pickle_stand_alone(own: Recommender, tmp_path: Path) -> None:
    own.observe(user="ann", item=44)
    expected, dir = own.recommend_all(), own.dir
    own.save(tmp_path / "shop")
    assert_same_slates(all_users(tmp_path / "shop"), expected)
    with pytest.raises(FileExistsError):
        own.save(tmp_path / "shop")

    original = copy.deepcopy(own)
    pickled, dir = pickle.dumps(original), original.dir
    del original
    assert not dir.exists()
    assert_same_slates(pickle.loads(pickled).recommend_all(), expected)


def test_a_pickle_of_the_first_release_opens_whole() -> None:
    fixture = Path(__file__).parents[1] / "fixtures/format-1/recommender.pickle"
    recommender = pickle.loads(fixture.read_bytes())
    assert "282 events, 24 items, a model" in repr(recommender)
    assert recommender.recommend("u0", n=1, candidates=[f"i{at}" for at in range(20)]).items == ["i6"]
    assert recommender.recommend("stranger", n=1, candidates=["i20", "i21", "i22", "i23"]).items == ["i22"]
    assert "i7" not in recommender.recommend("u20", n=24).items


def slates_of(recommender: Recommender) -> tuple[list[str], list[str]]:
    return recommender.recommend(3).items, list(recommender.recommend([3, 4])["item"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_processes_get_the_same_answers(trained: Recommender) -> None:
    expected = slates_of(trained)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(slates_of, [trained] * 8)) == [expected] * 8
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as processes:
        assert processes.submit(slates_of, trained).result(60) == expected


def test_a_tiny_log_warns_and_goes_by_popularity() -> None:
    with pytest.warns(UserWarning, match="too small"):
        recommender = Recommender(verbose=False).fit({"user": ["a", "b", "c"], "item": ["tea", "tea", "jam"]})
    assert recommender.recommend("d", 1, explore=0).items == ["tea"]


@pytest.mark.parametrize(
    ("mistake", "exception", "message"),
    [
        (lambda it: it.recommend(1, n=0), ValueError, "n: must be 1 or more"),
        (lambda it: it.recommend(1, explore=2), ValueError, "explore must be from 0 to 1"),
        (lambda it: it.recommend(1, filter="prize < 3"), ValueError, "prize"),
        (lambda it: it.recommend(1, filtre=""), TypeError, "filtre"),
        (lambda it: it.recommend(history="tea"), TypeError, "history: .*expected a list"),
        (lambda it: it.recommend(float("nan")), TypeError, "user: an id must be"),
        (lambda it: it.recommend([1, None]), ValueError, "missing"),
        (lambda it: it.recommend(pd.DataFrame({"user": [1]})), TypeError, "column"),
        (lambda it: it.similar("nothing"), KeyError, "no item"),
        (lambda it: it.observe(item=1), ValueError, "user or session"),
        (lambda it: it.observe(user=1, item=1, time="soon"), ValueError, "time"),
        (lambda it: it.observe({"item": [1]}, user=1), TypeError, "either"),
        (lambda it: it.feedback(it.recommend(1)), ValueError, "track"),
        (lambda it: it.fit("absent.csv"), FileNotFoundError, "absent.csv"),
        (lambda it: it.fit(np.zeros(3)), TypeError, "events must be a path or a table"),
        (lambda it: it.fit({"user": [], "item": []}), ValueError, "no rows"),
        (lambda it: it.fit(epoch=3), TypeError, "'epoch'; the options are .*epochs"),
        (lambda it: it.fit(encoder="lstm"), ValueError, "encoder: .*gru"),
        (lambda it: it.fit(width=0), ValueError, "width"),
        (lambda it: Recommender().fit(), ValueError, "no events"),
        (lambda it: Recommender(explore="much"), ValueError, "explore"),
        (lambda it: Recommender(output="spark"), ValueError, "output"),
        (lambda it: Recommender.open(it.dir / "absent"), FileNotFoundError, "no recommender"),
    ],
)
def test_a_mistake_raises_an_ordinary_exception(
    trained: Recommender, mistake: Callable, exception: type[Exception], message: str
) -> None:
    with pytest.raises(exception, match=message):
        mistake(trained)


def test_the_stubs_match_the_native_module(tmp_path: Path) -> None:
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    stubtest = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "mypy.ini", "forage._forage"]
    assert subprocess.run(stubtest, cwd=tmp_path).returncode == 0
    assert (Path(forage.__file__).parent / "py.typed").exists()


def test_forgotten_events_leave_the_history_and_the_model(own: forage.Recommender) -> None:
    own.observe([{"user": "bot", "item": item, "time": "2026-06-01"} for item in range(3)])
    assert own.forget(user="bot", since=pd.Timestamp("2026-06-02"), dry_run=True)["events"] == 0
    models = set((own.dir / "models").iterdir())
    assert own.forget(user="bot") == {"events": 3, "users": 1, "recommendations": 0, "clicks": 0}
    assert own.recommend("bot").basis == "newcomer"
    assert models.isdisjoint((own.dir / "models").iterdir())
    with pytest.raises(ValueError, match="user"):
        own.forget(user="", type="click")
    with pytest.raises(ValueError, match="must be given"):
        own.forget()

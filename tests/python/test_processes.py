"""Ctrl-C, the GIL, and the command that the wheel provides."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from shop import PATIENCE, call, forage_command, free_address, serves, started

import forage

# None of these would end within a test's patience.
ENDLESS = {
    "training": "recommender.fit(epochs=1000, width=512)",
    "recommending": "recommender.recommend(numpy.arange(20_000_000), n=1)",
    "simulating": "forage.simulate('syn-s', steps=10_000_000, seeds=100)",
}
SCRIPT = """
import forage, numpy
recommender = forage.Recommender.open({dir!r})
before = recommender.recommend(1).scores
try:
    {call}
except KeyboardInterrupt:
    print(recommender.recommend(1).scores == before)
"""


def read_until(process: subprocess.Popen, text: str) -> None:
    heard = b""
    while text.encode() not in heard:
        more = process.stderr.read1()
        assert more, heard.decode()
        heard += more


@pytest.mark.parametrize("stage", ENDLESS)
def test_a_long_call_shows_progress_and_obeys_ctrl_c(own: forage.Recommender, stage: str) -> None:
    script = SCRIPT.format(dir=str(own.dir), call=ENDLESS[stage])
    with started([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as python:
        read_until(python, f"\r{stage}")
        python.send_signal(signal.SIGINT)
        assert python.wait(PATIENCE) == 0
        assert python.stdout.read() == b"True\n"


def test_other_threads_are_served_during_training(own: forage.Recommender) -> None:
    before = own.recommend(1).scores
    training = threading.Thread(target=own.fit, kwargs={"epochs": 10, "width": 128})
    # Python then never takes the GIL from a thread, so this one runs only while the other has let go of it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(PATIENCE)
    try:
        training.start()
        served = 0
        while training.is_alive():
            served += own.recommend(1).scores == before
    finally:
        sys.setswitchinterval(interval)
    assert served > 100
    assert own.recommend(1).scores != before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_what_python_fitted_and_stops_cleanly(own: forage.Recommender, stop: signal.Signals) -> None:
    address = free_address()
    with started(["forage", "serve", "--dir", str(own.dir), "--listen", address], stop) as server:
        assert serves(server, address)
        slate = json.loads(call(address, "/v1/recommend", {"user": "1", "explore": 0, "track": False}))
        assert [row["item"] for row in slate["items"]] == own.recommend(1, explore=0).items
        call(address, "/v1/events", [{"user": "ann", "item": "44"}])
    assert server.returncode == 0
    assert "45" in forage.Recommender.open(own.dir).recommend("ann", 3)


def test_ctrl_c_ends_the_command(files: Path) -> None:
    arguments = "forage train events.csv --dir shop --epochs 1000 --width 512".split()
    with started(arguments, stderr=subprocess.PIPE) as training:
        read_until(training, "new events")
    assert training.returncode == -signal.SIGINT


def test_the_command_has_the_package_s_version_and_completions() -> None:
    assert forage_command("--version").split() == ["forage", forage.__version__]
    assert subprocess.run(["forage", "recommend", "--user", "1", "--dir", "absent"]).returncode == 1
    complete = 'eval "$(forage completions bash)"; COMP_WORDS=(forage recommend --all); COMP_CWORD=2'
    complete += "; _forage forage --all recommend; echo $COMPREPLY"
    assert subprocess.check_output(["bash", "-c", complete], text=True) == "--all-users\n"

import asyncio
import concurrent.futures
import datetime
import json
import signal
from pathlib import Path

import pandas
import pytest

import drover

GATED = """
    import drover
    with drover.start({"name": "s"}, keep_open=True) as run:
        run.add({"a": {"run": "echo a >>marks"}})
        [row] = run.add({"b": {"run": "echo b >>marks; until [ -e go ]; do sleep 0.1; done; echo out"}})
    print(row.stdout())
"""


def test_the_version_is_that_of_the_command():
    assert drover.__version__ == json.loads((Path(__file__).parents[2] / "package.json").read_text())["version"]


def test_rows_go_into_a_data_frame():
    fit = {"each": {"x": [1, 2.5]}, "run": 'echo "error $x"', "metrics": {"error": {"match": r"error (\S+)"}}}
    with drover.start({"name": "search"}, keep_open=True) as run:
        rows = run.add({"fit": {**fit, "time": datetime.timedelta(minutes=1)}})
    frame = pandas.DataFrame(rows)
    assert list(frame["metrics"]) == [{"error": 1}, {"error": 2.5}]
    assert list(frame["exit_code"]) == [0, 0]
    assert frame["started"].dt.year.min() >= 2026
    assert run.status().state == "succeeded"
    assert [event.type for event in run.events()].count("settled") == 2
    assert run.results("fit[x=1]") == rows[:1]
    run.close()


def test_a_mistake_has_drovers_message():
    with pytest.raises(drover.InputError, match='unknown key "corez"; did you mean "cores"'):
        drover.start({"tasks": {"a": {"run": "true", "corez": 1}}})
    with drover.start({}, keep_open=True) as run:
        assert run.results() == []
        run.add({"a": {"run": "true"}})
        with pytest.raises(drover.InputError, match="already has a different task named a"):
            run.add({"a": {"run": "false"}})
        with pytest.raises(drover.RunHeld) as held:
            drover.start({})
        with drover.attach(held.value.dir) as other:
            assert other.add({"b": {"after": "a", "run": "echo é"}})[0].stdout() == "é\n"


def test_adds_go_side_by_side():
    def meeting(me, other):
        return {me: {"run": f"touch {me}; until [ -e {other} ]; do sleep 0.1; done", "time": "1m"}}

    async def both():
        return await asyncio.gather(run.add_async(meeting("c", "d")), run.add_async(meeting("d", "c")))

    with drover.start({}, keep_open=True, cores=2) as run, concurrent.futures.ThreadPoolExecutor() as threads:
        answers = [*threads.map(run.add, [meeting("a", "b"), meeting("b", "a")]), *asyncio.run(both())]
    assert [(row.id, row.state) for [row] in answers] == [(name, "succeeded") for name in "abcd"]


def test_steering(user):
    tasks = {
        "a": {"run": "echo a >>marks; test -e mended"},
        "late": {"not_before": "2999-01-01T00:00Z", "run": "echo late >>marks"},
        "never": {"not_before": "2999-01-01T00:00Z", "run": "echo never >>marks"},
    }
    with drover.start({"tasks": tasks}, keep_open=True) as run:
        user.until(lambda: run.status().counts["failed"] == 1)
        Path("mended").touch()
        assert [run.hold("late"), run.release("late"), run.trigger("late"), run.retry()] == [1, 1, 1, 1]
        assert run.mark("never", "succeeded") == 1
        user.until(lambda: run.status().counts["succeeded"] == 3)
        assert run.rerun("a") == 1
    assert user.marks() == ["a", "a", "a", "late"]


def test_a_killed_driver_repeats_nothing(user):
    first = user.start(GATED)
    user.until(lambda: user.marks() == ["a", "b"])
    first.kill()
    user.until(lambda: user.status()["controller"] is None)
    Path("go").touch()
    assert user.run(GATED) == "out"
    assert user.marks() == ["a", "b"]


def test_ctrl_c_cancels(user):
    script = user.start("    import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + GATED)
    user.until(lambda: user.marks() == ["a", "b"])
    script.send_signal(signal.SIGINT)
    assert script.wait(60) == -signal.SIGINT
    assert user.status()["state"] == "cancelled"


@pytest.mark.parametrize("body, words", [('echo \'{"id":0,"result":"9.9.0"}\'', "is 9.9.0"), ("exit 2", "no `client`")])
def test_a_command_that_does_not_fit_is_named(folder, body, words):
    command = folder.parent / "bin/drover"
    command.unlink()
    command.write_text(f"#!/bin/sh\n{body}\n")
    command.chmod(0o755)
    with pytest.raises(drover.DroverError, match=words):
        drover.start({})

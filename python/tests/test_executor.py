import asyncio
import concurrent.futures
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import drover

SCRIPT = """
    import dataclasses, os, time
    import drover, helper
    FACTOR = {factor}

    @dataclasses.dataclass
    class Answer:
        value: int

    def work(x, tags):
        with open("marks", "a") as marks:
            print(x, file=marks)
        while x == 3 and not os.path.exists("go"):
            time.sleep(0.1)
        return Answer(x * FACTOR + helper.offset())

    with drover.Executor(local_cores=2) as pool:
        answers = list(pool.map(work, {values}, [set("abcdef")] * 9))
    assert all(type(answer) is Answer for answer in answers)
    print([answer.value for answer in answers])
"""


def script(factor=10, values=(1, 2), offset=0):
    Path("helper.py").write_text(f"def offset():\n    return {offset}\n")
    return SCRIPT.format(factor=factor, values=values)


def test_it_works_where_executors_do(user):
    async def in_loop():
        return await asyncio.get_running_loop().run_in_executor(pool, pow, 2, 5)

    with drover.Executor() as pool:
        assert list(pool.map(lambda x, y: x + y, range(5), range(5))) == [0, 2, 4, 6, 8]
        assert len({task["name"] for task in user.status()["tasks"]}) == 1
        futures = [pool.submit(abs, -x) for x in range(4)]
        assert sorted(future.result() for future in concurrent.futures.as_completed(futures)) == [0, 1, 2, 3]
        assert not concurrent.futures.wait([pool.submit(int, "7", base=8)]).not_done
        assert asyncio.run(in_loop()) == 32
        assert list(pool.map(str, range(5), chunksize=2)) == list("01234")
        assert pool.submit(os.urandom, 8).result() != pool.submit(os.urandom, 8).result()
        assert pool.with_options(env={"A": "b"}).submit(os.getenv, "A").result() == "b"
    assert user.status()["state"] == "succeeded"
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)


def test_each_kind_of_end_has_its_exception(user):
    def divide(x):
        return 1 / x

    with drover.Executor() as pool:
        error = pool.submit(divide, 0).exception()
        assert isinstance(error, ZeroDivisionError)
        assert "in divide" in str(error.__cause__)
        assert isinstance(pool.with_options(time="1s").submit(time.sleep, 600).exception(), drover.TimeLimitError)
        assert "exited with code 9" in str(pool.submit(os._exit, 9).exception())
        future = pool.submit(time.sleep, 601)
        user.until(future.running)
        [running] = [task["id"] for task in user.status()["tasks"] if task["state"] == "running"]
        subprocess.run(["drover", "cancel", running], check=True)
        assert isinstance(future.exception(), drover.TaskCancelledError)
        with pytest.raises(drover.InputError, match="not a duration"):
            pool.with_options(time="soon")


def test_a_cancelled_future_does_not_run(user):
    with drover.Executor(not_before="2999-01-01T00:00Z") as pool:
        future = pool.submit(Path("marks").write_text, "ran")
        user.until(lambda: user.status()["counts"]["waiting"] == 1)
        assert future.cancel()
    assert user.marks() == []


def test_a_restart_runs_only_what_has_changed(user):
    assert user.run(script()) == "[10, 20]"
    assert user.run("    # A line more.\n" + script(values=(2, 1, 4))) == "[20, 10, 40]"
    assert user.marks() == ["1", "2", "4"]
    assert user.run(script(factor=100)) == "[100, 200]"
    assert user.run(script(offset=5)) == "[15, 25]"
    assert user.run(script().replace("x * FACTOR", "x - FACTOR")) == "[-9, -8]"


def test_a_killed_script_picks_its_calls_up(user):
    first = user.start(script(values=(1, 3)))
    user.until(lambda: user.marks() == ["1", "3"])
    first.kill()
    user.until(lambda: user.status()["controller"] is None)
    Path("go").touch()
    assert user.run(script(values=(1, 3))) == "[10, 30]"
    assert user.marks() == ["1", "3"]


def test_ctrl_c_cancels_and_the_next_start_goes_on(user):
    source = "    import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + script(values=(3,))
    first = user.start(source)
    user.until(lambda: user.marks() == ["3"])
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == -signal.SIGINT
    assert user.status()["state"] == "cancelled"
    Path("go").touch()
    assert user.run(source) == "[30]"
    assert user.marks() == ["3", "3"]


def test_a_pickle_that_others_could_write_is_not_read():
    with drover.Executor() as pool:
        assert pool.submit(abs, -1).result() == 1
    [result] = Path(pool.dir, "calls").glob("*.result")
    result.chmod(0o666)
    with drover.Executor() as pool, pytest.raises(PermissionError, match="not yours alone"):
        pool.submit(abs, -1).result()


def test_a_cached_function_of_a_module_counts_by_its_code(user):
    source = """
        import drover, helper
        with drover.Executor() as pool:
            print(pool.submit(helper.cached).result())
    """
    for value in ("1", "22"):
        Path("helper.py").write_text(f"import functools\n@functools.lru_cache\ndef cached(): return {value}\n")
        assert user.run(source) == value


def test_a_module_that_is_edited_while_its_call_waits_gives_no_result(user):
    Path("helper.py").write_text("def value(): return 1\n")
    source = """
        import drover, helper
        with drover.Executor(wait_for="echo 'def value(): return 22' >helper.py") as pool:
            print(pool.submit(helper.value).exception())
    """
    assert "helper.py has changed since this call was made" in user.run(source)


@pytest.mark.parametrize(
    "body",
    [
        "with drover.Executor() as pool: await loop.run_in_executor(pool, os.system, RUN)",
        "with drover.start({}, keep_open=True) as run: await run.add_async({'a': {'run': RUN}})",
        "await loop.run_in_executor(drover.Executor(), os.system, RUN)",
    ],
)
def test_ctrl_c_cancels_under_asyncio(user, body):
    first = user.start(f"""
        import asyncio, os, signal, drover
        signal.signal(signal.SIGINT, signal.default_int_handler)
        RUN = "echo ran >marks; sleep 600"
        async def main():
            loop = asyncio.get_running_loop()
            {body}
        asyncio.run(main())
    """)
    user.until(user.marks)
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == -signal.SIGINT
    assert user.status()["state"] == "cancelled"

import asyncio
import inspect
import signal

import pytest
from conftest import table

import perfloom


def paths(recording):
    """Each span as the path of names down to it."""
    found = {}
    for span in table("spans", recording):
        found[span["span"]] = found.get(span["parent"], "") + "/" + span["name"]
    return list(found.values())


def test_spans_stamps_and_counters_land_in_the_recording(record):
    recording = record("""
        import threading

        class Solver:
            @perfloom.span
            def step(self, number):
                perfloom.counter("residual", 1 / number)

        @perfloom.span("fails")
        def fails():
            raise KeyError

        with perfloom.span("solve"):
            for number in (1, 2):
                Solver().step(number)
            try:
                fails()
            except KeyError:
                perfloom.stamp("caught", "step=2")
            thread = threading.Thread(target=Solver().step, args=[4])
            thread.start()
            thread.join()
    """)
    inside = ["/solve/Solver.step", "/solve/Solver.step", "/solve/fails"]
    assert paths(recording) == ["/solve", *inside, "/Solver.step"]
    (mark,) = table("marks", recording)
    assert (mark["name"], mark["meta"], mark["rss_bytes"] > 0) == ("caught", "step=2", True)
    assert [row["value"] for row in table("counters", recording) if row["name"] == "residual"] == [
        1,
        0.5,
        0.25,
    ]
    assert (recording / "report.html").exists()


def test_what_came_before_a_kill_is_kept_with_its_name(record):
    source = """
        import os
        with perfloom.span("a 'b' \\"c\\"\\n\\x00\\udcff"):
            os.kill(os.getpid(), 9)
    """
    (path,) = paths(record(source, status=-signal.SIGKILL))
    assert path.rstrip("\ufffd") == "/a 'b' \"c\"\n\x00"


def test_coroutines_that_overlap_keep_their_own_times(record):
    recording = record("""
        import asyncio

        @perfloom.span
        async def first(started, ended):
            await started.wait()
            ended.set()

        async def second(started, ended):
            with perfloom.span("second"):
                started.set()
                await ended.wait()

        async def main():
            events = asyncio.Event(), asyncio.Event()
            await asyncio.gather(first(*events), second(*events))

        asyncio.run(main())
    """)
    first, second = table("spans", recording)
    assert (first["name"], second["name"]) == ("first", "second")
    assert first["start_ns"] < second["start_ns"] < first["end_ns"] < second["end_ns"]


def test_a_generator_has_a_span_for_each_step(record):
    recording = record("""
        @perfloom.span()
        def numbers():
            yield from range(2)

        for _ in numbers():
            with perfloom.span("use"):
                pass
    """)
    assert paths(recording) == ["/numbers", "/use", "/numbers", "/use", "/numbers"]


def test_a_block_in_a_generator_may_outlast_the_span_that_began_it(record):
    recording = record("""
        import contextlib

        @contextlib.contextmanager
        def phase(name):
            with perfloom.span(name):
                yield

        with phase("outer"), perfloom.span("inner"):
            pass
        late = phase("late")
        with perfloom.span("early"):
            late.__enter__()
        late.__exit__(None, None, None)
    """)
    assert paths(recording) == ["/outer", "/outer/inner", "/early", "/late"]
    early, late = table("spans", recording)[2:]
    assert late["start_ns"] < early["end_ns"] < late["end_ns"]


def test_a_decorated_generator_behaves_as_before():
    seen = []

    @perfloom.span
    def echo():
        try:
            seen.append((yield 1))
            yield 2
        except KeyError:
            yield "caught"
        finally:
            seen.append("closed")
        return "result"

    assert inspect.isgeneratorfunction(echo)
    generator = echo()
    assert [next(generator), generator.send("sent"), generator.throw(KeyError())] == [1, 2, "caught"]
    with pytest.raises(StopIteration, match="result"):
        next(generator)
    generator = echo()
    next(generator)
    generator.close()
    assert seen == ["sent", "closed", "closed"]


def test_a_decorated_coroutine_behaves_as_before():
    @perfloom.span("named")
    async def double(number):
        """Doubles."""
        return 2 * number

    assert inspect.iscoroutinefunction(double)
    assert (asyncio.run(double(number=4)), double.__name__, double.__doc__) == (8, "double", "Doubles.")


def test_what_cannot_be_spanned_is_refused():
    async def stream():
        yield

    with pytest.raises(TypeError, match="async generator"):
        perfloom.span(stream)
    for wrong in (3, int, staticmethod(len), classmethod(len)):
        with pytest.raises(TypeError, match="a name or a function"):
            perfloom.span(wrong)
    with pytest.raises(TypeError, match="needs a name"), perfloom.span():
        pass

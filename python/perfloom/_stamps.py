"""Spans, stamps and counters. They are recorded under `perfloom record`, and otherwise do nothing."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

from . import _native

Function = TypeVar("Function", bound=Callable[..., Any])

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_SUSPENDS = _ASYNC | inspect.CO_GENERATOR


class Span:
    """What `span` returns: a context manager and a decorator."""

    __slots__ = ("_name", "_open")

    def __init__(self, name: str | None) -> None:
        self._name = name
        # For each open use, the id of its range, or None if it is on the thread's stack.
        self._open: list[int | None] = []

    def __enter__(self) -> None:
        if self._name is None:
            raise TypeError('this span needs a name, as in: with perfloom.span("solve"):')
        # While a generator or a coroutine is suspended, other spans begin and end on its thread. So its
        # own is ended by id. Coroutines overlap, which a thread's track cannot show.
        kind = sys._getframe(1).f_code.co_flags
        if kind & _SUSPENDS:
            self._open.append(_native.begin_range(self._name, not kind & _ASYNC))
        else:
            self._open.append(None)
            _native.begin(self._name)

    def __exit__(self, *exception: object) -> None:
        range_id = self._open.pop()
        if range_id is None:
            _native.end()
        else:
            _native.end_range(range_id)

    def __call__(self, function: Function) -> Function:
        if isinstance(function, (type, staticmethod)) or not callable(function):
            raise TypeError(
                f"span takes a name or a function, and not {type(function).__name__}; "
                "put it below @staticmethod, @classmethod and @property"
            )
        if inspect.isasyncgenfunction(function):
            raise TypeError(
                "span cannot decorate an async generator; use `with perfloom.span(NAME):` inside it instead"
            )
        name = getattr(function, "__qualname__", repr(function)) if self._name is None else self._name
        if inspect.iscoroutinefunction(function):
            wrap = _around_coroutine
        elif inspect.isgeneratorfunction(function):
            wrap = _around_steps
        else:
            wrap = _around_call
        return cast(Function, functools.wraps(function)(wrap(name, function)))


def _around_call(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def spanned(*arguments: Any, **keywords: Any) -> Any:
        _native.begin(name)
        try:
            return function(*arguments, **keywords)
        finally:
            _native.end()

    return spanned


def _around_coroutine(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    async def spanned(*arguments: Any, **keywords: Any) -> Any:
        with Span(name):
            return await function(*arguments, **keywords)

    return spanned


def _around_steps(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def spanned(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        generator = function(*arguments, **keywords)
        send, throw = _around_call(name, generator.send), _around_call(name, generator.throw)
        resume, value = send, None
        while True:
            try:
                item = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                resume, value = send, (yield item)
            except BaseException as exception:
                # This passes on `close` too, which is a GeneratorExit.
                resume, value = throw, exception

    return spanned


@overload
def span(name: str | None = None, /) -> Span: ...
@overload
def span(function: Function, /) -> Function: ...
def span(name: str | Function | None = None, /) -> Span | Function:
    """A span around a `with` block, or as a decorator around each call of a function.

    A decorator without a name takes the function's. On an async function the span lasts from its start
    to its end, awaits included. On a generator there is one for each step, so the consumer's time is
    left out.
    """
    return Span(name) if name is None or isinstance(name, str) else Span(None)(name)


def stamp(name: str, meta: str = "") -> None:
    """Records the time, and the process's virtual and resident size."""
    _native.stamp(name, meta)


def counter(name: str, value: float) -> None:
    """Records the value that a counter has from now on."""
    _native.counter(name, value)

"""Profiles as Arrow tables and in notebooks, and spans, stamps and counters for Python programs.

The names in `__all__` are the whole interface. The classes are there to name what `load`,
`diff`, `scaling`, `span` and their results return, and are not to be called.
"""

from . import _native
from ._diff import Diff, diff
from ._profile import Profile, Table, View, load
from ._scaling import Scaling, scaling
from ._stamps import Span, counter, span, stamp

__all__ = [
    "Diff",
    "Profile",
    "Scaling",
    "Span",
    "Table",
    "View",
    "counter",
    "diff",
    "load",
    "scaling",
    "span",
    "stamp",
]
__version__: str = _native.VERSION

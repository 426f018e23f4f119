"""Kernel text that remembers where each part of it came from.

A decorated function becomes one text, cut from the user's files with a few names replaced. When the
library points at a place in that text, the listing finds the place in the user's file.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from pwjit._native import Error

_REACH = 100  # characters of a long line to show on each side of an error


class Span(NamedTuple):
    """Text within one line, which was copied from the given place or stands for what is there."""

    text: str
    file: str
    line: int  # from 1
    column: int  # in characters, from 0
    source_line: str

    def skip(self, count: int) -> Self:
        """What is left after `count` characters."""
        is_copy = self.source_line.startswith(self.text.rstrip("\n"), self.column)
        return self._replace(text=self.text[count:], column=self.column + count * is_copy)

    def error(self, message: str) -> Error:
        """An error at the span's start, in the form that the library's have."""
        first = max(self.column - _REACH, 0)
        shown = self.source_line[first : self.column + _REACH].replace("\t", " ")
        place = f"{self.file}:{self.line}:{self.column + 1}"
        return Error(f"{place}: {message}\n    {shown}\n    {' ' * (self.column - first)}^")


class Listing:
    """Places in it are offsets into `text`."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = tuple(span for span in spans if span.text)
        self.text = "".join(span.text for span in self.spans)
        self._starts = [0, *itertools.accumulate(len(span.text) for span in self.spans)]

    @classmethod
    def of_file(cls, file: str, text: str) -> Self:
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        return cls(Span(line, file, n, 0, line.rstrip("\n")) for n, line in enumerate(lines, 1))

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, character: int = 0) -> int:
        return self._line_starts[min(line, len(self._line_starts)) - 1] + character

    def offset_of_byte(self, line: int, byte: int) -> int:
        """The same for a column in UTF-8 bytes, as Python's syntax trees count."""
        start = self.offset(line)
        return start + len(self.text[start : start + byte].encode()[:byte].decode(errors="ignore"))

    def _span_index(self, offset: int) -> int:
        return min(bisect.bisect_right(self._starts, offset), len(self.spans)) - 1

    def at(self, offset: int) -> Span:
        index = self._span_index(offset)
        return self.spans[index].skip(offset - self._starts[index])

    def new_span(self, offset: int, text: str) -> Span:
        """New text that errors are to blame on `offset`."""
        return self.at(offset)._replace(text=text)

    def cut(self, start: int, end: int) -> list[Span]:
        spans = []
        while start < end:
            span = self.at(start)
            spans.append(span._replace(text=span.text[: end - start]))
            start += len(span.text)
        return spans

    def edited(
        self, edits: Iterable[tuple[int, int, str]], start: int = 0, end: int | None = None
    ) -> list[Span]:
        """Each edit, in order, has the start and end of a part, and the text to put there."""
        spans = []
        for first, after, text in edits:
            spans += [*self.cut(start, first), self.new_span(first, text)]
            start = after
        return spans + self.cut(start, len(self.text) if end is None else end)

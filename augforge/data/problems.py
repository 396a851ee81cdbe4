"""Faults in a dataset, collected so that they can be listed together."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from augforge.errors import UserError, plural

MAX_LISTED = 30


@dataclass(frozen=True, slots=True)
class Where:
    file: str
    line: int | None = None
    item: str = ""  # stands in for a line, in JSON and in tables

    def __str__(self) -> str:
        return self.file + (f":{self.line}" if self.line else "") + (f": {self.item}" if self.item else "")


@dataclass(frozen=True, slots=True)
class Problem:
    """An error makes its image unusable, a warning was fixed automatically, and a note says what was not read."""

    severity: Literal["error", "warning", "note"]
    kind: str
    where: Where
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"

    def as_json(self) -> dict[str, object]:
        message = f"{self.where.item}: {self.message}" if self.where.item else self.message
        place = {"file": self.where.file, "line": self.where.line}
        return {"severity": self.severity, "kind": self.kind, **place, "message": message}


class Problems(list[Problem]):
    def error(self, kind: str, where: Where, message: str) -> None:
        self.append(Problem("error", kind, where, message))

    def warn(self, kind: str, where: Where, message: str) -> None:
        self.append(Problem("warning", kind, where, message))

    def note(self, kind: str, where: Where, message: str) -> None:
        self.append(Problem("note", kind, where, message))

    def left_behind(self, where: Where, counts: Counter[str]) -> None:
        for what, count in counts.items():
            if count:
                self.note("left_behind", where, f"{what} left behind ({count:,}).")

    def of(self, severity: str) -> list[Problem]:
        return [problem for problem in self if problem.severity == severity]

    def raise_errors(self, remedy: str = "Fix them, or set `on_error: skip` to leave those images out.") -> None:
        if errors := self.of("error"):
            lines = [f"  {problem}" for problem in errors[:MAX_LISTED]]
            if len(errors) > MAX_LISTED:
                lines.append(f"  and {len(errors) - MAX_LISTED:,} more; `augforge inspect --json` lists them all.")
            raise UserError("\n".join([f"the data has {plural(len(errors), 'fault')}:", *lines, remedy]))

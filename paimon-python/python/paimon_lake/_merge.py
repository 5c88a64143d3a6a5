"""`Merge`."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from paimon_lake._arguments import quoted
from paimon_lake.errors import InvalidInputError


class Merge:
    """The clauses of a `MERGE`, from `Table.merge`. For each row, the first that holds applies.

    `expressions` gives each column's new value in SQL, and `condition` narrows a clause.
    """

    def __init__(self, run: Callable[[str], int]) -> None:
        self._run = run
        self._clauses: list[str] = []

    def when_matched_update(
        self, expressions: Mapping[str, str], *, condition: str | None = None
    ) -> Merge:
        """Sets some columns of a target row that a source row matches."""
        return self._when("MATCHED", condition, _update(expressions))

    def when_matched_update_all(self, *, condition: str | None = None) -> Merge:
        """Gives a target row the values of the source row that matches it."""
        return self._when("MATCHED", condition, "UPDATE SET *")

    def when_matched_delete(self, *, condition: str | None = None) -> Merge:
        """Deletes a target row that a source row matches."""
        return self._when("MATCHED", condition, "DELETE")

    def when_not_matched_insert(
        self, expressions: Mapping[str, str], *, condition: str | None = None
    ) -> Merge:
        """Inserts a row for a source row that matches none."""
        columns = ", ".join(map(quoted, expressions))
        values = ", ".join(f"({value}\n)" for value in expressions.values())
        return self._when("NOT MATCHED", condition, f"INSERT ({columns}) VALUES ({values})")

    def when_not_matched_insert_all(self, *, condition: str | None = None) -> Merge:
        """Inserts a source row that matches none."""
        return self._when("NOT MATCHED", condition, "INSERT *")

    def when_not_matched_by_source_update(
        self, expressions: Mapping[str, str], *, condition: str | None = None
    ) -> Merge:
        """Sets some columns of a target row that no source row matches."""
        return self._when("NOT MATCHED BY SOURCE", condition, _update(expressions))

    def when_not_matched_by_source_delete(self, *, condition: str | None = None) -> Merge:
        """Deletes a target row that no source row matches."""
        return self._when("NOT MATCHED BY SOURCE", condition, "DELETE")

    def execute(self) -> int:
        """Commits all changes as one, and returns the number of rows that changed."""
        if not self._clauses:
            raise InvalidInputError("a merge needs a clause, such as `when_matched_update_all()`")
        return self._run(" ".join(self._clauses))

    def _when(self, case: str, condition: str | None, action: str) -> Merge:
        narrowed = "" if condition is None else f" AND ({condition}\n)"
        self._clauses.append(f"WHEN {case}{narrowed} THEN {action}")
        return self


def _update(expressions: Mapping[str, str]) -> str:
    assignments = (f"{quoted(name)} = ({value}\n)" for name, value in expressions.items())
    return f"UPDATE SET {', '.join(assignments)}"

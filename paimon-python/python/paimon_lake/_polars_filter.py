"""Translates Polars expressions into core's filters, where the two mean exactly the same.

Polars shows an expression's structure only as JSON, whose shape it may change. Whatever is not
recognised is left for Polars to apply, so a change costs speed and never rows.
"""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any, TypeAlias

import polars as pl

# The operator, the column and the operand, as `predicate.rs` reads them.
Filter: TypeAlias = tuple[str, str, object]

# Each comparison, and the one that it makes with its sides exchanged.
_COMPARISONS = {
    "Eq": ("=", "="),
    "NotEq": ("<>", "<>"),
    "Lt": ("<", ">"),
    "LtEq": ("<=", ">="),
    "Gt": (">", "<"),
    "GtEq": (">=", "<="),
}
_INTERVALS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
# A cast along one of these keeps every value.
_WIDENINGS = (("Int8", "Int16", "Int32", "Int64"), ("Float32", "Float64"))
_INT64 = range(-(2**63), 2**63)


class _Untranslatable(Exception):
    pass


def translate(predicate: pl.Expr, schema: pl.Schema) -> tuple[Filter | None, bool]:
    """The conjuncts that core can apply, and whether they are all."""
    try:
        tree = json.loads(predicate.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, ImportError, RecursionError, ValueError):
        # A Python function need not be serialisable.
        return None, False
    pushed, is_whole = [], True
    for conjunct in _operands(tree, "And"):
        try:
            pushed.append(_filter(conjunct, schema))
        except (_Untranslatable, RecursionError):
            is_whole = False
    return ("and", "", pushed) if pushed else None, is_whole


def _operands(tree: Any, operator: str) -> Iterator[Any]:
    pending = [tree]
    while pending:
        match node := pending.pop():
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if (
                op.removeprefix("Logical") == operator
            ):
                pending += [right, left]
            case _:
                yield node


def _filter(node: Any, schema: pl.Schema) -> Filter:
    match node:
        case {"Column": name} if schema.get(name) == pl.Boolean:
            return "=", name, pl.DataFrame({name: [True]})
        case {"BinaryExpr": {"op": "And" | "LogicalAnd"}}:
            return "and", "", [_filter(part, schema) for part in _operands(node, "And")]
        case {"BinaryExpr": {"op": "Or" | "LogicalOr"}}:
            return "or", "", [_filter(part, schema) for part in _operands(node, "Or")]
        case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in _COMPARISONS:
            forward, mirrored = _COMPARISONS[op]
            if "Literal" in left:
                return _test(mirrored, right, _constant(left), schema)
            return _test(forward, left, _constant(right), schema)
        case {"Function": {"function": {"Boolean": function}, "input": inputs}}:
            return _boolean_function(function, inputs, schema)
        case {"Function": {"function": {"StringExpr": "StartsWith"}, "input": [column, prefix]}}:
            return _test("starts with", column, _constant(prefix), schema)
    raise _Untranslatable


def _boolean_function(function: Any, inputs: list[Any], schema: pl.Schema) -> Filter:
    match function, inputs:
        case "Not", [inner]:
            return "not", "", [_filter(inner, schema)]
        case "IsNull", [column]:
            return "is null", _column(column, schema)[0], None
        case "IsNotNull", [column]:
            return "not", "", [("is null", _column(column, schema)[0], None)]
        case {"IsBetween": {"closed": closed}}, [column, *ends] if closed in _INTERVALS:
            tests = zip(_INTERVALS[closed], map(_constant, ends), strict=True)
            return "and", "", [_test(operator, column, end, schema) for operator, end in tests]
        case {"IsIn": {"nulls_equal": False}}, [column, items]:
            lists = _constant(items)
            if lists.dtype == pl.List:
                # Unlike in SQL's IN, a null in the list never makes the answer null.
                return _test("in", column, lists.item().drop_nulls(), schema)
    raise _Untranslatable


def _test(operator: str, column: Any, values: pl.Series, schema: pl.Schema) -> Filter:
    """Only where Polars compares the column with the constants without rounding either side."""
    name, seen_as = _column(column, schema)
    if values.is_empty():
        raise _Untranslatable
    if seen_as.is_integer() and values.dtype.is_integer():
        is_exact = values.min() in _INT64 and values.max() in _INT64
        values = values.cast(pl.Int64, strict=False)
    else:
        is_exact = seen_as == values.dtype or (seen_as.is_decimal() and values.dtype.is_decimal())
    if not is_exact:
        raise _Untranslatable
    return operator, name, values.to_frame()


def _column(node: Any, schema: pl.Schema) -> tuple[str, pl.DataType]:
    """A column's name, and its type after the casts that Polars adds to match a constant's."""
    match node:
        case {"Column": name} if name in schema and not schema[name].is_nested():
            return name, schema[name]
        case {"Cast": {"expr": inner, "dtype": {"Literal": str(wider)}}}:
            name, own = _column(inner, schema)
            for chain in _WIDENINGS:
                if str(own) in chain and wider in chain[chain.index(str(own)) :]:
                    return name, getattr(pl, wider)()
    raise _Untranslatable


def _constant(node: Any) -> pl.Series:
    """One value that is not null."""
    match node:
        case {"Alias": [inner, _]}:
            return _constant(inner)
        # Python reads a float's digits exactly. NaN and the infinities are written as null.
        case {"Literal": {"Scalar": {"Float64": number}}}:
            value = pl.Series([number], dtype=pl.Float64)
        case {"Literal": {"Scalar": {"Float32": number}}}:
            value = pl.Series([number], dtype=pl.Float32)
        case {"Literal": {"Scalar": _} | {"Series": _}}:
            try:
                literal = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
                value = pl.select(literal).to_series()
            except pl.exceptions.PolarsError:
                raise _Untranslatable from None
        case _:
            raise _Untranslatable
    if len(value) != 1 or value.has_nulls():
        raise _Untranslatable
    return value

"""Cells and charts as a model gives them. The service imports this, so it stays light."""

from typing import Literal

from msgspec import Struct


class Formatted(Struct, frozen=True, forbid_unknown_fields=True):
    value: str | int | float | bool | None = None
    formula: str = ""
    format: str = ""


class Chart(Struct, frozen=True, forbid_unknown_fields=True):
    type: Literal["bar", "column", "line", "pie", "scatter"]
    x: str
    y: list[str]
    title: str = ""
    sheet: str = ""
    last_row: int = 0


Given = str | int | float | bool | Formatted | None
Rows = list[list[Given]]

"""Reads the shape files that rondo-bench takes."""

from pathlib import Path
from typing import NamedTuple


class Shape(NamedTuple):
    name: str
    cell: str
    steps: int
    batch: int
    input: int
    hidden: int
    layers: int
    directions: int


def read_shapes(path: Path) -> list[Shape]:
    shapes = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        match line.partition("#")[0].split():
            case [] | ["name", *_]:
                pass
            case [name, "rnn" | "gru" | "lstm" as cell, *sizes, "1" | "2" as directions] if len(sizes) == 5:
                shapes.append(Shape(name, cell, *map(int, [*sizes, directions])))
            case _:
                raise ValueError(f"{path}:{number}: expected name, cell, T, N, I, H, layers and directions")
    return shapes

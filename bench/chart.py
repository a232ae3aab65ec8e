"""Draws a scoreboard's speed-ups as an SVG bar chart, legible on light and dark pages."""

import math
from html import escape

from bench.engines import ONNX_RUNTIME, OPENVINO
from bench.scoreboard import Row, Scoreboard, ratio

COLOURS = {ONNX_RUNTIME: "#c2641d", OPENVINO: "#3b7dbd"}
INK = "#7d8590"

WIDTH = 760
LEFT, RIGHT, TOP = 170, 60, 64
BAR, GAP = 11, 9
STEP = 0.5  # Between the axis's marks.


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def bars(row: Row, top: int, unit: float) -> list[str]:
    shapes = [text(LEFT - 10, top + BAR + 4, row.title, "end")]
    for index, (rival, colour) in enumerate(COLOURS.items()):
        if speedup := row.speedups().get(rival):
            y, length = top + index * BAR, speedup * unit
            size = f'width="{length:.0f}" height="{BAR - 1}"'
            shapes.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{colour}"/>')
            shapes.append(text(LEFT + length + 5, y + BAR - 2, ratio(speedup), colour=colour))
    return shapes


def draw(board: Scoreboard) -> str:
    highest = max(row.speedups().get(rival, 1) for row in board.rows for rival in COLOURS)
    marks = math.ceil(highest / STEP)
    unit = (WIDTH - LEFT - RIGHT) / (marks * STEP)
    pitch = len(COLOURS) * BAR + GAP
    bottom = TOP + len(board.rows) * pitch

    title = f"Times as fast as each rival, in float32 on {board.threads} threads of {board.cpu}"
    shapes = [text(LEFT, 18, title)]
    for index, (rival, colour) in enumerate(COLOURS.items()):
        label = f"■ {rival} {board.versions[rival]}"
        shapes.append(text(LEFT + 170 * index, 40, label, colour=colour))
    for index, row in enumerate(board.rows):
        shapes += bars(row, TOP + index * pitch, unit)
    for mark in range(marks + 1):
        shapes.append(text(LEFT + mark * STEP * unit, bottom + 14, f"{mark * STEP:g}x", "middle"))
    shapes.append(f'<path d="M{LEFT + unit:.0f} {TOP - GAP}V{bottom}" stroke="{INK}"/>')

    frame = f'xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}"'
    opening = f'<svg {frame} font-family="system-ui, sans-serif" font-size="11.5" role="img">'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])

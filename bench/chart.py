"""The speed-ups as an SVG bar chart, on a logarithmic scale."""

import math
from xml.sax.saxutils import escape

STEP, LEFT, TOP, HEIGHT, LABELS = 17, 44, 56, 230, 86
STYLE = """
text { font: 11px system-ui, sans-serif; fill: #444c56 } .title { font-size: 14px; font-weight: 600 }
line { stroke: #8b949e; stroke-opacity: .3 } .level { stroke-opacity: 1 } .paper { fill: #fff }
.faster { fill: #2f7ed8 } .slower { fill: #e0762a }
@media (prefers-color-scheme: dark) { text { fill: #c9d1d9 } .paper { fill: #0d1117 } }
"""


def draw(speed_ups: dict[str, float], title: str, subtitle: str) -> str:
    """Bars rise from 1, or hang from it."""
    bars = sorted(speed_ups.items(), key=lambda bar: -bar[1])
    high = max(1, math.ceil(math.log2(bars[0][1])))
    low = min(0, math.floor(math.log2(bars[-1][1])))
    width, height = max(640, LEFT + STEP * len(bars) + 16), TOP + HEIGHT + LABELS

    def y(value: float) -> float:
        return round(TOP + HEIGHT * (high - math.log2(value)) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        f'<rect class="paper" width="{width}" height="{height}"/>',
        f'<text class="title" x="8" y="20">{escape(title)}</text><text x="8" y="38">{escape(subtitle)}</text>',
    ]
    for value in (2.0**power for power in range(low, high + 1)):
        level = ' class="level"' if value == 1 else ""
        parts.append(f'<line{level} x1="{LEFT}" x2="{width - 8}" y1="{y(value)}" y2="{y(value)}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y(value) + 4:g}" text-anchor="end">{value:.3g}&#215;</text>')
    for index, (name, value) in enumerate(bars):
        x, length = LEFT + 4 + STEP * index, max(1, round(abs(y(value) - y(1)), 1))
        box = f'x="{x}" y="{min(y(value), y(1))}" width="{STEP - 4}" height="{length}"'
        tip = f"<title>{escape(name)}: {value:.2f}</title>"
        parts.append(f'<rect class="{"faster" if value >= 1 else "slower"}" {box}>{tip}</rect>')
        place = f"translate({x + 10} {TOP + HEIGHT + 10}) rotate(-60)"
        parts.append(f'<text transform="{place}" text-anchor="end">{escape(name)}</text>')
    return "\n".join([*parts, "</svg>\n"])

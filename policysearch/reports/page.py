"""A web page that needs no other file, reads on a phone and prints well. All text is escaped."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from policysearch.formats.storage import atomically
from policysearch.reports.console import cell_text
from policysearch.reports.style import fix_layout

LEAST_PIXELS_PER_INCH = 56  # of a figure; a narrower screen scrolls it, so that its text stays legible
PIXELS_PER_INCH = 105
FRAME = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
""")
STYLE = Markup("""
body {font: 16px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere}
h1 {font-size: 1.6rem; line-height: 1.25} h2 {font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc}
h3 {font-size: 1.05rem; margin: 1.5rem 0 0} p, li, dl {max-width: 48rem} li {margin: .25rem 0} a {color: #0060a0}
pre {white-space: pre-wrap; background: #f4f6f8; padding: .7rem 1rem; border-left: 3px solid #0072b2; font-size: .9rem}
dt {font-weight: 600} dd {margin: 0 0 .4rem 1rem} .scroll {overflow-x: auto}
table {border-collapse: collapse; margin: .7rem 0; font-variant-numeric: tabular-nums; font-size: .95rem}
th, td {padding: .25rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e4e4e4;
  overflow-wrap: break-word}
th {border-color: #888; vertical-align: bottom} td:first-child, .words {overflow-wrap: anywhere; min-width: 6.5rem}
.row {display: flex; flex-wrap: wrap; gap: 1rem} .row div {max-width: 100%} img {max-width: 100%; display: block}
.several div {flex: 1 1 21rem; max-width: 29rem}
@media (max-width: 600px) {
  body {margin: 1rem auto} h1 {font-size: 1.3rem} table {font-size: .85rem} th, td {padding: .25rem .35rem}
}
@page {margin: 18mm}
@media print {
  body {font-size: 10.5pt; margin: 0; padding: 0} h2, h3 {break-after: avoid} tr, img, pre {break-inside: avoid}
  img {min-width: 0 !important; max-height: 21cm; object-fit: contain} .scroll {overflow: visible}
  .row {gap: 0} .several div {max-width: 50%}
}
""")


class Link(NamedTuple):
    """A list's item or a table's cell that leads to another file. `address` is already quoted as a URL."""

    text: str
    address: str


class Page:
    """Each method adds a part below the last, and `save` writes them all."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts: list[Markup] = []

    def heading(self, text: str, level: int = 2) -> None:
        self.parts.append(Markup("<h{0}>{1}</h{0}>").format(level, text))

    def paragraph(self, text: str) -> None:
        self.parts.append(Markup("<p>{}</p>").format(text))

    def items(self, texts: Iterable[str | Link]) -> None:
        """A list with bullets, or nothing if there are none."""
        items = [Markup("<li>{}</li>").format(_inline(text)) for text in texts]
        if items:
            self.parts.append(Markup("<ul>{}</ul>").format(Markup().join(items)))

    def terms(self, meanings: Mapping[str, str]) -> None:
        entries = (Markup("<dt>{}</dt><dd>{}</dd>").format(*entry) for entry in meanings.items())
        self.parts.append(Markup("<dl>{}</dl>").format(Markup().join(entries)))

    def lines(self, lines: Iterable[str]) -> None:
        """Text whose lines and spaces are kept, such as a policy or a command."""
        self.parts.append(Markup("<pre>{}</pre>").format("\n".join(lines)))

    def table(self, table: pd.DataFrame) -> None:
        header = Markup().join(Markup("<th>{}</th>").format(name) for name in table.columns)
        rows = (Markup("<tr>{}</tr>").format(Markup().join(map(_cell, row))) for row in table.itertuples(index=False))
        html = Markup('<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>')
        self.parts.append(html.format(header, Markup("\n").join(rows)))

    def figures(self, *figures: Figure | Path, description: str | list[str]) -> None:
        """Add figures side by side, as far as they fit, with words for all or for each. A path is of a PNG or SVG."""
        words = [description] * len(figures) if isinstance(description, str) else description
        images = (
            Markup('<div class="scroll">{}</div>').format(_image(*pair)) for pair in zip(figures, words, strict=True)
        )
        kind = "row several" if len(figures) > 1 else "row"
        self.parts.append(Markup('<div class="{}">{}</div>').format(kind, Markup().join(images)))

    def fragment(self) -> str:
        """The parts alone, for a notebook. Its classes keep dollar signs from being read as mathematics."""
        return str(Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>').format(Markup("\n").join(self.parts)))

    def save(self, path: Path) -> Path:
        html = FRAME.format(title=self.title, style=STYLE, body=Markup("\n").join(self.parts))
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as partial:
            partial.write_text(html, "utf-8")
        return path


def _inline(content: object) -> Markup:
    if isinstance(content, Link):
        return Markup('<a href="{}">{}</a>').format(content.address, content.text)
    return Markup.escape(cell_text(content))


def _cell(content: object) -> Markup:
    is_long = isinstance(content, str) and len(content) > 24
    return Markup('<td class="words">{}</td>' if is_long else "<td>{}</td>").format(_inline(content))


def _image(figure: Figure | Path, description: str) -> Markup:
    """As an image, an SVG can neither run a script nor load anything, whoever wrote its file."""
    if isinstance(figure, Path):
        content = figure.read_bytes()
    else:
        buffer = io.BytesIO()
        fix_layout(figure)
        figure.savefig(buffer, format="svg")
        content = buffer.getvalue()
    data = base64.b64encode(content).decode()
    points = re.search(rb'<svg [^>]*?width="([\d.]+)pt"', content[:2000])
    if points is None:
        return Markup('<img alt="{}" style="max-width: min(100%, 52rem)" src="data:image/png;base64,{}">').format(
            description, data
        )
    inches = float(points[1]) / 72
    size = f"width: {inches * PIXELS_PER_INCH:.0f}px; min-width: {inches * LEAST_PIXELS_PER_INCH:.0f}px"
    return Markup('<img alt="{}" style="{}" src="data:image/svg+xml;base64,{}">').format(description, size, data)

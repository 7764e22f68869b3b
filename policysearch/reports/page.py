"""A web page that needs no other file. All text is escaped."""

import base64
import io
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from policysearch.formats.storage import atomically
from policysearch.reports.console import cell_text

FRAME = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
""")
STYLE = Markup("""
body {font: 15px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 72rem; margin: 2rem auto;
  padding: 0 1rem}
h2 {margin-top: 2.5rem; border-bottom: 1px solid #ccc} p {max-width: 50rem} div {overflow-x: auto}
table {border-collapse: collapse; margin: .7rem 0; font-variant-numeric: tabular-nums}
th, td {padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #e4e4e4} th {border-color: #888}
.row {display: flex; gap: 1rem; align-items: center} .row img {min-width: 0} img {max-width: 100%}
""")


class Page:
    """Each method adds a part below the last, and `save` writes them all."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.parts: list[Markup] = []

    def heading(self, text: str, level: int = 2) -> None:
        self.parts.append(Markup("<h{0}>{1}</h{0}>").format(level, text))

    def paragraph(self, text: str) -> None:
        self.parts.append(Markup("<p>{}</p>").format(text))

    def table(self, table: pd.DataFrame) -> None:
        cells = table.astype(object).map(cell_text)
        with pd.option_context("display.max_colwidth", None):
            html = cells.to_html(index=False, border=0, escape=True, justify="left")
        self.parts.append(Markup(f"<div>{html}</div>"))

    def figures(self, *figures: Figure | Path, description: str) -> None:
        """Add figures side by side. A path is that of a PNG file."""
        tag = Markup('<img alt="{}" src="data:image/png;base64,{}">')
        images = (tag.format(description, base64.b64encode(_png(figure)).decode()) for figure in figures)
        self.parts.append(Markup('<div class="row">{}</div>').format(Markup().join(images)))

    def save(self, path: Path) -> Path:
        html = FRAME.format(title=self.title, style=STYLE, body=Markup("\n").join(self.parts))
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomically(path) as partial:
            partial.write_text(html, "utf-8")
        return path


def _png(figure: Figure | Path) -> bytes:
    if isinstance(figure, Path):
        return figure.read_bytes()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()

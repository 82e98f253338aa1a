"""Write a report as HTML, with its JSON beside it."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from fakenews.filesystem import write_atomically, write_json
from fakenews.inference.types import PHRASES

_MAX_REPORT_CHARACTERS = 32_000_000
_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
TEMPLATES.filters["number"] = lambda value, spec=",": "n/a" if value is None else format(value, spec)
_CODE_SPAN = re.compile(r"`([^`]+)`|(--[a-z-]+(?: [\d.]*\d)?)")
TEMPLATES.filters["code_spans"] = lambda text: Markup(_CODE_SPAN.sub(r"<code>\1\2</code>", str(escape(text))))


def is_report(path: Path) -> bool:
    """Return whether `path` is the HTML or JSON file of an earlier report."""
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(_MAX_REPORT_CHARACTERS)
    if path.suffix != ".json":
        return text.startswith((_TEMPLATE_DIRECTORY / "base.html").read_text("utf-8").partition("<title>")[0])
    try:
        keys = set(json.loads(text))
    except ValueError, TypeError, RecursionError:
        return False
    return keys >= {"sources", "dropped"} and not keys.isdisjoint({"leaks", "refused"})


def write_report(template_name: str, report: dict[str, Any], page_path: Path, **context: object) -> None:
    """Render `report` and the variables in `context` to `page_path`, and write `report` as JSON beside it."""
    from fakenews.reports import charts  # Matplotlib is slow to import, and the triage report does not use it

    html = TEMPLATES.get_template(f"{template_name}.html").render(report, charts=charts, phrases=PHRASES, **context)
    with write_atomically(page_path) as temp_page, write_atomically(page_path.with_suffix(".json")) as temp_json:
        temp_page.write_text(html, encoding="utf-8", errors="replace")
        write_json(temp_json, report)

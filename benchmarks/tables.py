"""Format measurements as Markdown tables, and write them into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table of `header` and `rows`."""
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def publish_table(name: str, text: str) -> None:
    """Print `text`, and write it between the markers `<!-- name -->` and `<!-- end -->` in README.md and docs/."""
    print(f"\n{text}", flush=True)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        content, count = block.subn(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text(encoding="utf-8"))
        if count:
            page.write_text(content, encoding="utf-8")

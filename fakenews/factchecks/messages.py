"""The wording and links with which every interface shows fact-check results."""

import re

from fakenews.factchecks.types import FactCheckMatch, IndexSummary

NO_INDEX_HINT = "Fact-checks were not searched. To get an index, run: fakenews factchecks add datacommons"
MATCH_HEADING = "Published fact-checks that match this text"
MATCH_CAVEAT = "A match means that the text mentions the claim. An article that debunks the claim matches too."
_WEB_URL = re.compile(r"https?://[^\s\x00-\x1f\x7f]+", re.IGNORECASE)


def format_no_match(summary: IndexSummary) -> str:
    """Return the line for a search without matches in the index that `summary` describes."""
    updated = f", last updated {summary.updated_at}" if summary.updated_at else ""
    return f"No fact-check found among {summary.count:,}{updated}. That does not make the text true."


def get_link(match: FactCheckMatch) -> str | None:
    """Return the URL of `match` if it may become a link, which only an http or https URL may."""
    return match.url if match.url and _WEB_URL.fullmatch(match.url) else None


def format_attribution(match: FactCheckMatch) -> str:
    """Return the publisher's own rating, its name and the date, such as `Rated "False" by Example, 2026-05-04`."""
    action = f'Rated "{match.rating}"' if match.rating else "Checked"
    return ", ".join(filter(None, [f"{action} by {match.publisher}" if match.publisher else action, match.date]))

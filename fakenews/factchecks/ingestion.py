"""Import a file or URL into a fact-check index, and update the sources that it already has."""

from __future__ import annotations

import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fakenews import __version__
from fakenews.errors import DataError, SourceError
from fakenews.factchecks.publishers import PublisherFilter, parse_publisher
from fakenews.factchecks.readers import SourceFile, detect_source_format, read_feed, read_records
from fakenews.factchecks.types import FactCheck
from fakenews.sources.downloader import download_file
from fakenews.sources.types import CacheValidators
from fakenews.sources.urls import Link, get_outlet, strip_credentials
from fakenews.tables.reader import parse_url_argument

if TYPE_CHECKING:
    from fakenews.factchecks.index import FactCheckIndex

DATA_COMMONS_NAME = "datacommons"
DATA_COMMONS_URL = "https://storage.googleapis.com/datacommons-feeds/claimreview/latest/data.json"
_API_KEY = re.compile(r"(?<=[?&]key=)[^&#]+")
_REPORTED_HOST_COUNT = 5

Stage = Literal["download", "read", "fetch", "embed"]
# Called with the stage, the bytes or records done, and their total if it is known.
StageCallback = Callable[[Stage, int, int | None], None]


@dataclass
class ImportReport:
    """The result of importing one source.

    Attributes:
        source: The source's name in the index.
        added: The number of new records.
        changed: The number of records with changed fields.
        removed: The number of records that the source no longer has.
        total: The number of records that the index has from the source.
        skipped: The number of records that were malformed, had no claim or title, or were not published.
        left_out: The number of Data Commons records from unknown publishers.
        left_out_hosts: The five most frequent hosts among those, with their counts.
        unfetched: The number of feed items whose page could not be fetched.
        error: In `update_sources`, why the source could not be read. Its records are then unchanged.
    """

    source: str
    added: int = 0
    changed: int = 0
    removed: int = 0
    total: int = 0
    skipped: int = 0
    left_out: int = 0
    left_out_hosts: dict[str, int] = field(default_factory=dict)
    unfetched: int = 0
    error: str | None = None


def _resolve_source(source: str | os.PathLike[str]) -> tuple[str, str]:
    """Return the name of `source`, which holds no password or API key, and its absolute path or URL."""
    if source == DATA_COMMONS_NAME:
        return DATA_COMMONS_NAME, DATA_COMMONS_URL
    if isinstance(source, str) and (url := parse_url_argument(source)):
        return _API_KEY.sub("...", strip_credentials(url)), url
    path = str(Path(source).expanduser().resolve())
    return path, path


def get_source_name(source: str | os.PathLike[str]) -> str:
    """Return the name under which `add_source` stores `source`."""
    return _resolve_source(source)[0]


@contextmanager
def _open_source(
    name: str, location: str, validators: CacheValidators | None, progress: StageCallback
) -> Iterator[SourceFile]:
    """Yield the file at `location`. A URL is downloaded to a temporary file first, so no connection stays open."""
    if not re.match(r"\w+://", location):
        if Path(location).is_dir():
            raise DataError(f"Expected a file, but {name} is a directory. To add its files, use {Path(name, '*')}")
        if not Path(location).is_file():
            raise DataError(f"There is no file {name}.")
        yield SourceFile(Path(location), name)
        return
    with tempfile.TemporaryDirectory(prefix="fakenews-") as temp_directory:
        path = Path(temp_directory, "download")
        with path.open("wb") as file:
            download = download_file(
                Link(location, is_user_supplied=True),
                file,
                validators=validators,
                on_progress=lambda _: progress("download", file.tell(), None),
            )
        yield SourceFile(path, name, download)


def _filter_records(
    source: SourceFile, file_format: str, options: dict[str, Any], report: ImportReport, progress: StageCallback
) -> Iterator[FactCheck]:
    """Yield the usable records of `source`, and count the others in `report`."""
    publisher_filter, excluded_hosts = PublisherFilter(options["publishers"]), Counter[str]()

    def is_allowed(record: FactCheck) -> bool:
        if options["all_publishers"] or publisher_filter.accepts(record.url):
            return True
        excluded_hosts[get_outlet(record.url) or "no host"] += 1
        return False

    record_count = 0
    for record in read_records(source, file_format, is_allowed):
        if record is None:
            report.skipped += 1
        else:
            progress("read", record_count := record_count + 1, None)
            yield record
    report.left_out = excluded_hosts.total()
    report.left_out_hosts = dict(excluded_hosts.most_common(_REPORTED_HOST_COUNT))
    # An error page or an empty export must not withdraw every record. A queue's decisions can all be undone.
    if not record_count and not report.left_out and file_format != "queue":
        expected = "a ClaimReview in its JSON-LD" if file_format == "html" else "a record with a claim or title"
        skipped = f" {report.skipped:,} unusable records were skipped." if report.skipped else ""
        raise DataError(f"{source.name} has no fact-checks: expected {expected}.{skipped}")


def _import_source(
    index: FactCheckIndex, name: str, location: str, options: dict[str, Any], progress: StageCallback | None
) -> ImportReport:
    progress = progress or (lambda stage, done_count, total_count: None)
    previous_state, report = index.get_source_state(name) or {}, ImportReport(name)
    state: dict[str, Any] = {"location": location, "options": options, "version": __version__}
    # Other options, or another release's parsers and publishers, can give other records for the same content.
    is_reusable = previous_state.get("validators") and state.items() <= previous_state.items()
    validators = CacheValidators(*previous_state["validators"]) if is_reusable else None
    records: Iterable[FactCheck]
    try:
        with _open_source(name, location, validators, progress) as source:
            is_modified = source.download is None or source.download.is_modified
            if not is_modified:
                records, state = (), previous_state
            elif (file_format := detect_source_format(source)) == "feed":
                # A feed lists only its latest items, so the state keeps the earlier ones.
                state["items"], report.skipped, report.unfetched = read_feed(
                    source, previous_state.get("items", {}), options["fetch"], partial(progress, "fetch")
                )
                records = [FactCheck(**fields) for item in state["items"].values() for fields in item]
            else:
                records = _filter_records(source, file_format, options, report, progress)
            if is_modified and source.download and not report.unfetched:
                state["validators"] = source.download.validators
            counts = index.import_records(
                name, records, state=state, drop_missing=is_modified, progress=partial(progress, "embed")
            )
    except SourceError as error:
        raise SourceError(f"{name} was not imported: {error}") from error
    return ImportReport(**asdict(report) | asdict(counts))


def add_source(
    index: FactCheckIndex,
    source: str | os.PathLike[str],
    *,
    publishers: Sequence[str] = (),
    all_publishers: bool | None = None,
    fetch: bool | None = None,
    progress: StageCallback | None = None,
) -> ImportReport:
    """Import `source` into `index`, or apply what has changed if it is there. The options are stored with it.

    Args:
        index: The index to write.
        source: A path, a URL, or `datacommons`. docs/factchecks.md lists the formats.
        publishers: More hosts to keep from a Data Commons feed, beside the known ones and those added earlier.
        all_publishers: Keep every record of a Data Commons feed. None keeps the stored setting, at first False.
        fetch: Read the ClaimReview of each page that a feed links to. None keeps the stored setting, at first True.
        progress: Called as the import proceeds.

    Raises:
        DataError: `source` is missing, malformed, truncated or has no fact-checks. The index is unchanged.
        SourceError: `source` cannot be downloaded. The index is unchanged.
    """
    name, location = _resolve_source(source)
    options: dict[str, Any] = {"publishers": [], "all_publishers": False, "fetch": True}
    options |= (index.get_source_state(name) or {}).get("options", {})
    added_publishers = map(parse_publisher, [publishers] if isinstance(publishers, str) else publishers)
    overrides = {"all_publishers": all_publishers, "fetch": fetch}
    options |= {key: value for key, value in overrides.items() if value is not None}
    options["publishers"] = sorted({*options["publishers"], *added_publishers})
    return _import_source(index, name, location, options, progress)


def update_sources(index: FactCheckIndex, *, progress: StageCallback | None = None) -> list[ImportReport]:
    """Import every source of `index` again, with its stored options, and return a report for each.

    A source that fails keeps its records, has `error` set in its report, and does not stop the others.
    """
    reports = []
    for source in index.list_sources():
        try:
            location = (index.get_source_state(source.name) or {}).get("location")
            if location is None:
                raise DataError(f"{source.name} cannot be updated, because the index does not have its path or URL.")
            location = DATA_COMMONS_URL if source.name == DATA_COMMONS_NAME else location
            reports.append(_import_source(index, source.name, location, source.options, progress))
        except (DataError, SourceError, OSError) as error:
            reports.append(ImportReport(source.name, total=source.count, error=str(error)))
    return reports

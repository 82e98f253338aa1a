import os
import pickle
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from fakenews.errors import DataError
from fakenews.factchecks import storage
from fakenews.factchecks.index import FactCheckIndex
from fakenews.factchecks.location import find_index, get_index_path
from fakenews.factchecks.types import FactCheck, ImportCounts, IndexSummary, SourceSummary
from tests.helpers.factcheck_index import ARCHIVE_RECORDS, BANKS, DENGUE, LEMON, PIX, require_encoders

MOON = FactCheck(claim="The Moon will turn green on 20 April", url="https://example.org/fc/moon")


@pytest.fixture
def index(tmp_path):
    require_encoders()
    index = FactCheckIndex(tmp_path / "index.sqlite")
    index.import_records("archive", ARCHIVE_RECORDS)
    return index


def search_urls(index, text):
    return [match.url for match in index.search(text)]


def import_with_progress(index, name, records, **options):
    """Return the import's counts and the number of texts that it embedded."""
    totals = [0]
    counts = index.import_records(name, records, progress=lambda done, total: totals.append(total), **options)
    return counts, totals[-1]


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_new_index_is_empty(tmp_path):
    index = FactCheckIndex(tmp_path / "a b?c#%20" / "índice.sqlite")
    assert index.path.is_file()
    assert (index.get_summary(), index.list_sources()) == (IndexSummary(0, None), [])
    assert (index.search(BANKS.claim), index.get_source_state("archive")) == ([], None)


def test_repeated_import_adds_and_embeds_nothing(index):
    assert import_with_progress(index, "archive", ARCHIVE_RECORDS * 2) == (ImportCounts(0, 0, 0, 4), 0)


def test_import_embeds_only_changed_text_and_drops_withdrawn_records(index):
    records = [replace(BANKS, rating="Misleading"), replace(LEMON, title="Lemon is no cure"), PIX, MOON]
    assert import_with_progress(index, "archive", records) == (ImportCounts(1, 2, 1, 4), 2)
    assert [match.rating for match in index.search(BANKS.claim)] == ["Misleading"]
    assert index.search(DENGUE.claim) == []
    assert execute_sql(index.path, "SELECT count(*) FROM encodings") == [(4,)]


def test_import_without_drop_missing_keeps_unlisted_records(index):
    counts = index.import_records("archive", [MOON, replace(PIX, rating="Falso")], drop_missing=False)
    assert counts == ImportCounts(1, 1, 0, 5)
    assert search_urls(index, DENGUE.claim) == [DENGUE.url]


def test_review_in_two_sources_is_shown_once_with_its_rating(index):
    assert import_with_progress(index, "feed", [replace(BANKS, rating=None)]) == (ImportCounts(1, 0, 0, 1), 0)
    assert (index.get_summary().count, [match.rating for match in index.search(BANKS.claim)]) == (4, ["False"])
    assert index.remove_source("archive") == 4
    assert (index.get_summary().count, [match.rating for match in index.search(BANKS.claim)]) == (1, [None])


def test_records_without_urls_are_distinguished_by_publisher(index):
    records = [FactCheck(claim=MOON.claim, publisher=publisher) for publisher in ("A", "B", "B")]
    assert index.import_records("table", records).total == 2
    assert [match.publisher for match in index.search(MOON.claim)] == ["A", "B"]


def test_state_is_read_after_the_records(index):
    state = {"options": {"publishers": ["example.org"]}}

    def iter_records():
        yield MOON
        state["etag"] = '"1"'

    index.import_records("feed", iter_records(), state=state)
    today = datetime.now(UTC).date().isoformat()
    assert index.get_source_state("feed") == {"options": {"publishers": ["example.org"]}, "etag": '"1"'}
    assert index.list_sources() == [
        SourceSummary("archive", 4, today, {}),
        SourceSummary("feed", 1, today, state["options"]),
    ]
    assert index.get_summary() == IndexSummary(5, today)


def test_import_accepts_control_characters_and_surrogates(index):
    index.import_records("odd", [replace(MOON, title="\ud83d\0'); DROP TABLE records; --"), FactCheck(claim="🙂")])
    assert [match.title for match in index.search(MOON.claim)] == ["?\0'); DROP TABLE records; --"]


def test_failed_import_changes_nothing(index):
    def iter_records():
        yield MOON
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        index.import_records("archive", iter_records(), state={"etag": "2"})
    assert (index.get_summary().count, index.get_source_state("archive"), index.search(MOON.claim)) == (4, {}, [])


@pytest.mark.parametrize("function_name", ["_delete_records", "_publish_records"])
def test_killed_import_changes_nothing_and_resumes(index, function_name):
    script = f"""
import os, signal, sys
from fakenews.factchecks import storage
from fakenews.factchecks.index import FactCheck, FactCheckIndex
function = storage.{function_name}
def run_and_kill(connection, *arguments):
    connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the file
    function(connection, *arguments)
    os.kill(os.getpid(), signal.SIGKILL)
storage.{function_name} = run_and_kill
FactCheckIndex(sys.argv[1]).import_records("archive", [{MOON!r}])
"""
    assert subprocess.run([sys.executable, "-c", script, index.path]).returncode == -signal.SIGKILL
    assert (search_urls(index, BANKS.claim), index.search(MOON.claim)) == ([BANKS.url], [])
    assert import_with_progress(index, "archive", [MOON]) == (ImportCounts(1, 0, 4, 1), 0)


def test_import_survives_concurrent_removal_of_a_shared_encoding(index):
    def remove_archive(done, total):
        if done == total:
            FactCheckIndex(index.path).remove_source("archive")

    assert index.import_records("feed", [BANKS, MOON], progress=remove_archive) == ImportCounts(2, 0, 0, 2)
    assert search_urls(index, BANKS.claim) == [BANKS.url]


def test_searches_during_updates_see_one_whole_revision(index):
    writer = FactCheckIndex(index.path)
    versions = [[LEMON, BANKS, PIX], [DENGUE, PIX, replace(BANKS, rating="Misleading")]]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda _: search_urls(index, BANKS.claim), range(30))
        for records in versions * 5:
            writer.import_records("archive", records)
        assert list(results) == [[BANKS.url]] * 30


def test_index_sees_a_replaced_file_and_pickles_by_path(index, tmp_path):
    assert search_urls(index, BANKS.claim) == [BANKS.url]
    other = FactCheckIndex(tmp_path / "other.sqlite")
    other.import_records("archive", [MOON])
    other.path.replace(index.path)
    assert search_urls(index, MOON.claim) == search_urls(pickle.loads(pickle.dumps(index)), MOON.claim) == [MOON.url]


def test_index_is_one_file_that_needs_no_write_access(index, monkeypatch):
    assert list(index.path.parent.iterdir()) == [index.path]
    connect = storage.connect  # file permissions do not bind root, so open the file as SQLite does without them
    monkeypatch.setattr(storage, "connect", lambda path, mode=None: connect(path, "ro"))
    assert search_urls(FactCheckIndex(index.path), BANKS.claim) == [BANKS.url]
    with pytest.raises(DataError, match="cannot be used: attempt to write a readonly database"):
        index.import_records("feed", [MOON])


def test_copy_has_no_source_names_state_or_removed_records(index, tmp_path):
    index.import_records("https://user:secret@example.org/feed", [MOON], state={"options": {"key": "secret"}})
    index.import_records("source 1", [FactCheck(claim="A secret claim")])
    index.import_records("source 1", [])
    index.copy_to(tmp_path / "copy.sqlite")
    copy = FactCheckIndex(tmp_path / "copy.sqlite")
    assert b"secret" not in copy.path.read_bytes()
    assert [(source.name, source.count) for source in copy.list_sources()] == [
        ("source 1", 4),
        ("source 2", 1),
        ("source 3", 0),
    ]
    assert copy.search(MOON.claim) == index.search(MOON.claim)
    with pytest.raises(DataError, match="already exists"):
        index.copy_to(index.path)


def test_remove_source_rejects_an_unknown_name(index):
    with pytest.raises(DataError, match="has no source named feed"):
        index.remove_source("feed")


def test_foreign_files_are_refused_unchanged(tmp_path):
    (tmp_path / "table.csv").write_text("claim,rating\n" * 100)
    execute_sql(tmp_path / "queue.sqlite", "CREATE TABLE items (id)")
    for name, message in [("table.csv", "is damaged or is not a fact"), ("queue.sqlite", "but not a fact-check index")]:
        content = (tmp_path / name).read_bytes()
        with pytest.raises(DataError, match=message):
            FactCheckIndex(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
    with pytest.raises(DataError, match="cannot be used"):
        FactCheckIndex(tmp_path)


def test_newer_schema_is_refused(index):
    execute_sql(index.path, "PRAGMA user_version = 2")
    for function in (index.get_summary, lambda: FactCheckIndex(index.path)):
        with pytest.raises(DataError, match="has schema version 2, but this release reads version 1"):
            function()


def test_truncated_file_is_reported_as_damaged(index):
    os.truncate(index.path, index.path.stat().st_size // 2)
    with pytest.raises(DataError, match="is damaged"):
        index.search(BANKS.claim)


def test_find_index_follows_the_documented_order(tmp_path, monkeypatch):
    monkeypatch.delenv("FAKENEWS_FACTCHECKS", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert find_index(handler_directory=tmp_path) is None
    default_path = FactCheckIndex(get_index_path()).path
    assert find_index(handler_directory=tmp_path).path == default_path
    handler_path = shutil.copyfile(default_path, tmp_path / "factchecks.sqlite")
    assert find_index(handler_directory=tmp_path).path == handler_path
    monkeypatch.setenv("FAKENEWS_FACTCHECKS", "~/variable.sqlite")
    with pytest.raises(DataError, match=r"variable.sqlite \(from FAKENEWS_FACTCHECKS\) does not exist"):
        find_index(handler_directory=tmp_path)
    variable_path = shutil.copyfile(default_path, tmp_path / "variable.sqlite")
    assert find_index(handler_directory=tmp_path).path == get_index_path() == variable_path
    assert find_index(default_path, tmp_path).path == default_path


def test_find_index_imports_no_numpy_without_an_index(tmp_path):
    script = (
        "import sys; from fakenews.factchecks.location import find_index; print(find_index(), 'numpy' in sys.modules)"
    )
    environment = os.environ | {"HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path), "FAKENEWS_FACTCHECKS": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "None False\n"

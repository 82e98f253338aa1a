import json
import lzma
import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.errors import DataError
from fakenews.review.items import HALF_LIFE_SECONDS
from fakenews.review.store import open_queue
from fakenews.review.types import ConflictError, StoryFilter
from fakenews.tables.review_queue import DECISIONS
from tests.helpers.articles import NEUTRAL_ARTICLE, PORTUGUESE_ARTICLE, SENSATIONAL_ARTICLE
from tests.helpers.queues import add_rows, list_stories, read_queue_bytes
from tests.helpers.stories import FROZEN_ACCOUNTS, UNMATCHED_TIPS, generate_articles

pytestmark = pytest.mark.usefixtures("without_encoders")

REVIEWER_PROGRAM = """
import itertools, pathlib, sys
from fakenews.review.store import open_queue
for number in itertools.count():
    with open_queue(pathlib.Path(sys.argv[1])) as queue:
        queue.decide_story(1 + number % 2, "false", note := f"{sys.argv[2]}-{number}")
    print(note, flush=True)
"""


def test_priority_halves_with_age(add, path, monkeypatch):
    add([FROZEN_ACCOUNTS] * 4)
    later = time.time() + 3 * HALF_LIFE_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    add(UNMATCHED_TIPS[:1])
    assert [(story.id, round(story.priority, 3)) for story in list_stories(path)] == [(2, 0.25), (1, 0.125)]


@pytest.mark.parametrize(
    ("conditions", "expected_ids"),
    [
        ({"search": "CABAL water"}, [1]),
        ({"search": "recuperacao"}, [3]),
        ({"search": 'water" OR (ponte* NEAR'}, []),
        ({"search": "$86"}, [2]),
        ({"outlet": "the courier"}, [2]),
        ({"outlet": "The Courier", "search": "cabal"}, []),
        ({"language": "pt"}, [3]),
        ({"until": date(2020, 5, 4)}, [1]),
        ({"since": date(2020, 5, 5), "until": date(2021, 1, 1)}, [2]),
        ({"since": date(2021, 1, 1)}, [3]),
    ],
)
def test_filters(add, path, conditions, expected_ids):
    neutral_article = NEUTRAL_ARTICLE | {"outlet": "The Courier", "date": "Tue, 05 May 2020 10:00:00 GMT"}
    add(
        [
            SENSATIONAL_ARTICLE | {"date": "2020-05-04T09:00"},
            neutral_article,
            {"text": PORTUGUESE_ARTICLE, "date": "01/02/2020"},
        ]
    )
    assert [story.id for story in list_stories(path, **conditions)] == expected_ids


def test_decisions_and_undos_behave_as_a_stack(add, path):
    add([SENSATIONAL_ARTICLE])
    stack, actions = [None], []

    @given(st.sampled_from([*DECISIONS, None, None]), st.text(max_size=5))
    def check_action(decision, note):
        with open_queue(path) as queue:
            if not decision and len(stack) == 1:
                with pytest.raises(DataError, match="no decision to undo"):
                    queue.undo_decision(1)
                return
            story = queue.decide_story(1, decision, note) if decision else queue.undo_decision(1)
        stack[:] = [*stack, decision] if decision else stack[:-1]
        actions.append("decide" if decision else "undo")
        assert (story.as_dict()["decision"], [entry.action for entry in story.history]) == (stack[-1], actions)

    check_action()
    with open_queue(path) as queue:
        for statement in ("DELETE FROM history", "UPDATE history SET note = ''"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                queue.connection.execute(statement)


def test_of_concurrent_decisions_one_applies_and_all_are_kept(add, path):
    add([SENSATIONAL_ARTICLE])

    def decide(decision):
        with open_queue(path) as queue:
            return queue.decide_story(1, decision, f"note {decision}", "Ana", revision=0)

    with ThreadPoolExecutor(6) as pool:
        errors = [future.exception() for future in [pool.submit(decide, decision) for decision in DECISIONS]]
    (story,) = list_stories(path)
    assert story.decision.decision == DECISIONS[errors.index(None)]
    assert sum(isinstance(error, ConflictError) for error in errors) == 5
    assert all(f"Decided {story.decision.decision} (Ana" in str(error) for error in errors if error)
    assert {entry.note for entry in story.history} == {f"note {decision}" for decision in DECISIONS}


def test_split_moves_equal_texts_and_their_later_copies(add, path):
    variant = f"{FROZEN_ACCOUNTS} next year"
    add([FROZEN_ACCOUNTS, variant, variant])
    with open_queue(path) as queue:
        queue.decide_story(1, "false")
        for item_ids, expected_message in (([], "Select one"), ([9], "Select one"), ([1, 2], "must leave an item")):
            with pytest.raises(DataError, match=expected_message):
                queue.split_story(1, item_ids)
        with pytest.raises(ConflictError):
            queue.split_story(1, [2], revision=0)
        queue.split_story(1, [2], revision=1)
    add([{"text": variant, "sent": "today"}])
    assert [(story.id, story.item_count, story.as_dict()["decision"]) for story in list_stories(path)] == [
        (2, 3, None),
        (1, 1, "false"),
    ]


def test_prune_erases_old_undecided_text_while_another_connection_is_open(add, path):
    old_rows = [SENSATIONAL_ARTICLE | {"url": "https://a.example/zanzibar"}, NEUTRAL_ARTICLE, FROZEN_ACCOUNTS]
    add(old_rows)
    with open_queue(path) as queue, open_queue(path):
        queue.decide_story(1, "false", "quoting the whistleblower")
        queue.undo_decision(1)
        queue.decide_story(2, "true")
        cutoff = time.time()
        add([{"text": FROZEN_ACCOUNTS, "sent": "today"}])
        assert b"sheeple" in read_queue_bytes(path)
        assert queue.prune_items(cutoff) == 2
        assert not any(word in read_queue_bytes(path) for word in (b"heeple", b"istleblower", b"anzibar", b"ombshell"))
        queue.connection.execute("INSERT INTO search (search, rank) VALUES ('integrity-check', 1)")
    assert add(old_rows).items == []
    assert [(story.id, story.item_count) for story in list_stories(path)] == [(3, 1), (2, 1)]
    assert add([SENSATIONAL_ARTICLE | {"outlet": "Other"}]).stories[0].id == 4


@pytest.mark.parametrize("create", [False, True])
def test_foreign_newer_and_damaged_files_are_refused_unchanged(add, path, tmp_path, create):
    add(generate_articles(3))
    (tmp_path / "text").write_text("title,text\n" * 100)
    (tmp_path / "truncated").write_bytes(path.read_bytes()[:5000])
    for file, statement in ((tmp_path / "other", "CREATE TABLE a (b)"), (path, "PRAGMA user_version = 2")):
        with closing(sqlite3.connect(file)) as connection:
            connection.execute(statement)
    expected_messages = {
        "text": "is not a review queue",
        "other": "is not a review queue",
        "truncated": "cannot be used",
        path.name: "has schema version 2; this release reads version 1",
    }
    for name, expected_message in expected_messages.items():
        content = (tmp_path / name).read_bytes()
        with pytest.raises(DataError, match=expected_message), open_queue(tmp_path / name, create=create) as queue:
            queue.get_summary()
        assert (tmp_path / name).read_bytes() == content


def test_schema_1_queue_opens_and_recognizes_its_items(path, predictor):
    """The fixture was written with schema 1. Never regenerate it: users have such files."""
    path.write_bytes(lzma.decompress(Path(__file__).with_name("schema-1.sqlite.xz").read_bytes()))
    tip, hoax = list_stories(path)
    assert (tip.id, tip.item_count, tip.decision, tip.fact_checks[0].match.rating) == (2, 2, None, "False")
    assert (hoax.id, hoax.decision[2:5], len(hoax.lead.score.evidence) > 0) == (
        1,
        ("false", "No such video", "Ana"),
        True,
    )
    known_rows = [SENSATIONAL_ARTICLE | {"url": "http://a.example/1/"}, {"text": FROZEN_ACCOUNTS, "sent": "07:01"}]
    ranking = add_rows(path, predictor, [*known_rows, f"{SENSATIONAL_ARTICLE['text']} Share it."])
    assert ranking.story_ids == {4: 1}
    assert [story.id for story in list_stories(path, search="sheeple")] == [1]


def test_acknowledged_decisions_survive_killed_writers(add, path, tmp_path):
    add([SENSATIONAL_ARTICLE, NEUTRAL_ARTICLE])
    (tmp_path / "rows.json").write_text(json.dumps(generate_articles(1500)))
    triage_command = [sys.executable, "-m", "fakenews", "triage", "rows.json", "--queue", path]
    triage = subprocess.Popen(triage_command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    reviewers = [
        subprocess.Popen([sys.executable, "-c", REVIEWER_PROGRAM, path, name], stdout=subprocess.PIPE, text=True)
        for name in "abc"
    ]
    try:
        acknowledged = [reviewer.stdout.readline() for reviewer in reviewers]
        with open_queue(path) as queue:
            while triage.poll() is None and not queue.list_stories(StoryFilter("open", "percent reviews"), 1):
                time.sleep(0.05)
        time.sleep(random.Random(0).uniform(0, 0.1))
    finally:
        for process in (triage, *reviewers):
            process.kill()
    triage.wait()
    for reviewer in reviewers:
        with reviewer:
            acknowledged += reviewer.stdout.readlines()
    stories = list_stories(path)
    assert len(stories) > 2
    assert {line.strip() for line in acknowledged} <= {entry.note for story in stories for entry in story.history}
    with open_queue(path) as queue:
        assert queue.connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert queue.connection.execute("SELECT count(*) FROM items").fetchone()[0] == sum(
            s.item_count for s in stories
        )

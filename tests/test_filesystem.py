import json
import math
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakenews.errors import DataError
from fakenews.filesystem import check_output_path, format_json, write_atomically


def list_names(directory):
    return sorted(path.name for path in directory.rglob("*"))


def test_format_json_writes_null_for_nonfinite_numbers_at_any_depth():
    value = {
        "a": [math.nan, {"b": (-math.inf, np.float32("nan"))}],
        "c": np.array([0.5, np.inf]),
        "d": date(2026, 5, 4),
    }
    assert format_json(value) == '{"a": [null, {"b": [null, null]}], "c": [0.5, null], "d": "2026-05-04"}'


@given(st.text(st.sampled_from('aé😀"\\\n\x00\x1b\x7f\x9b\u202e\u2066\ud83d')))
def test_format_json_round_trips_and_is_printable(text):
    output = format_json({text: text})
    assert output.isprintable()
    assert json.loads(output.encode()) == {text: text}


def test_check_output_path_replaces_only_an_earlier_report_without_overwrite(tmp_path):
    path = tmp_path / "out.html"
    path.write_text("report")
    with pytest.raises(DataError, match="already exists") as error:
        check_output_path(path, [])
    assert error.value.parameters == ("out", "overwrite")
    check_output_path(path, [], overwrite=True)
    check_output_path(path, [tmp_path, "https://example.org/" + "a" * 300], lambda path: path.read_text() == "report")


@pytest.mark.parametrize("source", ["out.json", "."])
def test_check_output_path_never_replaces_an_input(tmp_path, source):
    (tmp_path / "out.json").write_text("[]")
    with pytest.raises(DataError, match="is also an input"):
        check_output_path(tmp_path / "out.json", [tmp_path / source], overwrite=True)


def test_write_atomically_replaces_a_directory_whole_or_not_at_all(tmp_path):
    target = tmp_path / "model"
    target.mkdir()
    (target / "old").touch()
    with pytest.raises(KeyboardInterrupt), write_atomically(target) as temp_path:
        temp_path.mkdir()
        raise KeyboardInterrupt
    assert list_names(tmp_path) == ["model", "old"]
    with write_atomically(target) as temp_path:
        temp_path.mkdir()
        (temp_path / "new").touch()
    assert list_names(tmp_path) == ["model", "new"]


def test_write_atomically_applies_default_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/file").touch()
    with write_atomically(tmp_path / "model") as temp_path:
        temp_path.mkdir()
        (temp_path / "file").touch(0o600)
    for name in ("", "file"):
        assert (tmp_path / "model" / name).stat().st_mode == (tmp_path / "plain" / name).stat().st_mode


def test_write_atomically_cleans_up_after_a_killed_process_but_not_a_running_one(tmp_path):
    abandoned_directory = tmp_path / ".model.partial-0"
    (abandoned_directory / "earlier").mkdir(parents=True)
    (abandoned_directory / "lock").touch()
    with write_atomically(tmp_path / "model") as running_path:
        assert (tmp_path / "model").is_dir() and not abandoned_directory.exists()
        running_path.mkdir()
        with write_atomically(tmp_path / "model") as concurrent_path:
            concurrent_path.mkdir()
        (running_path / "new").touch()
    assert list_names(tmp_path) == ["model", "new"]

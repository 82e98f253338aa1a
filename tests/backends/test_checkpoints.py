import json

import huggingface_hub.constants
import numpy as np
import pytest

from fakenews.backends.checkpoints import EncoderConfig, ensure_encoder_cache, quantize_rows
from fakenews.errors import ModelError

REVISION = "0" * 40


@pytest.fixture
def snapshot_directory(tmp_path, monkeypatch):
    """The Hub cache's directory for the repository `example/encoder`, in offline mode."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *names: tmp_path)
    directory = tmp_path / "hub" / "models--example--encoder" / "snapshots" / REVISION
    directory.mkdir(parents=True)
    (directory / "config.json").write_text(json.dumps({"model_type": "bert", "hidden_act": "gelu"}))
    (directory / "model.safetensors").write_bytes(b"truncated")
    return directory


def test_damaged_download_is_deleted_and_not_cached(snapshot_directory):
    config = EncoderConfig("example/encoder", REVISION, 1, 0)
    with pytest.raises(ModelError, match=r"model\.safetensors .* is incomplete or damaged\. It was deleted"):
        ensure_encoder_cache(config)
    with pytest.raises(ModelError, match="example/encoder is not on this machine and cannot be downloaded"):
        ensure_encoder_cache(config)


def test_damaged_local_file_is_kept(snapshot_directory):
    with pytest.raises(ModelError, match="Replace it with a complete copy"):
        ensure_encoder_cache(EncoderConfig(str(snapshot_directory), None, 1, 0))
    assert (snapshot_directory / "model.safetensors").read_bytes() == b"truncated"


def test_quantize_rows_scales_each_row_and_accepts_zeros():
    values, scales = quantize_rows(np.array([[126, -42], [0, 0]], np.float32))
    assert (values.tolist(), scales[0]) == ([[63, -21], [0, 0]], 2)

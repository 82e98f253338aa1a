"""Retrain a model directory's network on the ISOT sample, with Keras `model.fit` on fully padded rows."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.corpus import load_examples
from fakenews.backends.vectorizer import pad_rows
from fakenews.datasets.types import ExampleArrays
from fakenews.inference.model import Model
from fakenews.training.keras_utils import keras
from fakenews.training.recurrent import build_network

model_directory, result_path = map(Path, sys.argv[1:])
config, backend = json.loads((model_directory / "config.json").read_bytes()), Model(model_directory, "cpu").backend
splits = [ExampleArrays(load_examples("classic/isot", split)) for split in ("train", "validation", "test")]
start = time.perf_counter()
train, validation, test = (
    (pad_rows([encoded.features for encoded in backend.encode_texts(rows.texts)], config["sequence_length"]), rows.fake)
    for rows in splits
)
keras.utils.set_random_seed(42)
model = build_network(config["variant"], config["max_tokens"])
model.compile("adam", "binary_crossentropy")
early_stopping = keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
model.fit(*train, batch_size=64, epochs=3, validation_data=validation, callbacks=[early_stopping], verbose=0)
seconds = time.perf_counter() - start
accuracy = np.mean((model.predict(test[0], verbose=0)[:, 0] >= 0.5) == test[1])
result_path.write_text(json.dumps({"seconds": seconds, "accuracy": float(accuracy)}))

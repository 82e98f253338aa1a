import json
import subprocess

import numpy as np
import onnx
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fakenews
import model
from fakenews.backends.keras_converter import convert_model
from fakenews.backends.keras_file import read_keras_file
from fakenews.datasets.loader import load_dataset
from fakenews.datasets.splits import make_splits
from fakenews.errors import InputError
from fakenews.inference.registry import list_model_files
from fakenews.tables.types import ReadOptions
from fakenews.text.normalization import normalize_article
from fakenews.text.stylometry import compute_style_features, split_style_parts
from fakenews.training.keras_utils import fuse_lstms, keras
from fakenews.training.recipes import RECIPES
from fakenews.training.recurrent import build_network
from tests.helpers.articles import (
    NEUTRAL_ARTICLE,
    PORTUGUESE_ARTICLE,
    SENSATIONAL_ARTICLE,
    format_article,
    generate_everyday_rows,
    generate_labeled_rows,
)
from tests.helpers.encoders import mark_torch_recipes
from tests.helpers.processes import ROOT, make_command

ARTICLES = [
    format_article(NEUTRAL_ARTICLE),
    format_article(SENSATIONAL_ARTICLE),
    format_article(NEUTRAL_ARTICLE) * 20,
    *(format_article(row) for row in generate_labeled_rows(12, seed=1)),
]
NETWORK_RECIPES = [name for name, recipe in RECIPES.items() if recipe.kind == "network"]


def predict_scores(model_directory, articles=ARTICLES, language="en"):
    return [result["fake"] for result in fakenews.load(model_directory).predict_many(articles, language=language)]


@pytest.mark.parametrize("recipe", mark_torch_recipes(RECIPES))
def test_every_recipe_learns_and_is_served(train_model, recipe, run_cli):
    model_directory = train_model(recipe)
    report = json.loads((model_directory / "metrics.json").read_bytes())
    assert report["metrics"]["roc_auc"] > 0.75
    assert report["data"]["split_method"] == "by outlet"
    assert set(model_directory.iterdir()) == set(list_model_files(model_directory).values())
    predictor = fakenews.load(model_directory)
    assert predict_scores(model_directory) == pytest.approx(
        [predictor.predict(text, language="en")["fake"] for text in ARTICLES], abs=1e-5
    )
    response = json.loads(run_cli("check", "--model", model_directory, "--json", ARTICLES[-1]).stdout)
    assert response == predictor.explain(ARTICLES[-1]).as_dict()
    assert 0 <= predictor.predict("\ud800 \x00 qqq www zzz", language="en")["fake"] <= 1


def assert_agrees_with_keras(model_directory, articles, language):
    config, vocabulary = (json.loads((model_directory / name).read_bytes()) for name in ("config.json", "vocab.json"))
    vectorize = keras.layers.TextVectorization(
        standardize=None, vocabulary=vocabulary, output_sequence_length=config["sequence_length"]
    )
    predictor = fakenews.load(model_directory)
    token_ids = vectorize([predictor.clean(article, language=language) for article in articles]).numpy()
    for row, article in zip(token_ids, articles, strict=True):
        assert (
            row[row != 0].tolist()
            == predictor.models[language].backend.encode_ids([normalize_article(article)])[0].tolist()
        )
    backend = predictor.models[language].backend
    logits = backend.compute_logits(backend.encode_texts(map(normalize_article, articles)))
    expected = keras.saving.load_model(model_directory / "model.keras")(token_ids).numpy()
    np.testing.assert_allclose(expit(logits) if logits.shape[1] == 1 else logits, expected, atol=1e-3)
    onnx.checker.check_model(convert_model(read_keras_file(model_directory / "model.keras")), full_check=True)


@pytest.mark.parametrize("recipe", NETWORK_RECIPES)
def test_ids_and_scores_agree_with_keras(train_model, recipe):
    assert_agrees_with_keras(train_model(recipe), ARTICLES, "en")


def test_shipped_models_agree_with_keras():
    assert_agrees_with_keras(ROOT, ARTICLES, "en")
    assert_agrees_with_keras(ROOT / "models/pt", [PORTUGUESE_ARTICLE, PORTUGUESE_ARTICLE * 30], "pt")


def test_backend_uses_weights_resaved_by_keras(model_copy):
    network = keras.saving.load_model(model_copy / "model.keras")
    network.set_weights([np.zeros_like(weights) for weights in network.get_weights()])
    network.save(model_copy / "model.keras")
    backend = fakenews.load(model_copy).default.backend
    assert not backend.compute_logits(backend.encode_texts(ARTICLES)).any()


def test_linear_and_forest_backends_agree_with_scikit_learn(train_model, labeled_path):
    train_split = make_splits(load_dataset([labeled_path], ReadOptions()), 42).train
    clean = fakenews.load(train_model("naive_bayes")).clean
    bayes = make_pipeline(TfidfVectorizer(analyzer=lambda text: clean(text).split()), MultinomialNB())
    bayes.fit(train_split.articles, train_split.fake, multinomialnb__sample_weight=train_split.weights)
    assert predict_scores(train_model("naive_bayes")) == pytest.approx(bayes.predict_proba(ARTICLES)[:, 1])

    def compute_features(articles):
        return [list(compute_style_features(*split_style_parts(article, False)).values()) for article in articles]

    forest = make_pipeline(StandardScaler(), RandomForestClassifier(max_depth=10, min_samples_split=5, random_state=42))
    forest.fit(
        compute_features(train_split.articles),
        train_split.fake,
        randomforestclassifier__sample_weight=train_split.weights,
    )
    assert predict_scores(train_model("stylometry_raw")) == pytest.approx(
        forest.predict_proba(compute_features(ARTICLES))[:, 1], abs=2e-4
    )


@pytest.mark.torch
def test_transformer_directory_loads_in_transformers(train_model):
    transformers = pytest.importorskip("transformers")
    model_directory = train_model("transformer")
    classify = transformers.pipeline("text-classification", str(model_directory), top_k=None, device="cpu")
    scores = {entry["label"]: entry["score"] for entry in classify(ARTICLES[1])[0]}
    assert scores["fake"] == pytest.approx(predict_scores(train_model("transformer"))[1], abs=1e-4)


def test_pickled_weights_are_rejected(train_model, tmp_path):
    for name, path in list_model_files(train_model("naive_bayes")).items():
        (tmp_path / name).write_bytes(path.read_bytes())
    np.savez(tmp_path / "weights.npz", idf=np.array([{}], object))
    with pytest.raises(fakenews.ModelError, match="allow_pickle"):
        fakenews.load(tmp_path)


def test_build_model_has_original_parameter_counts():
    parameter_counts = {
        name: model.build_model(name).count_params() for name in ("bilstm", "lstm", "simple_rnn", "gru")
    }
    assert parameter_counts == {"bilstm": 2_088_641, "lstm": 2_044_353, "simple_rnn": 2_012_673, "gru": 2_033_985}


@pytest.mark.parametrize("variant", ["lstm", "stacked_bilstm"])
def test_fused_kernel_changes_no_output_or_gradient(variant):
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    network = build_network(variant, 10)
    network.set_weights([weights * 4 for weights in network.get_weights()])

    def compute_outputs_and_gradients():
        with tf.GradientTape() as tape:
            outputs = network(np.array([[3, 4, 5, 6, 7], [8, 2, 0, 0, 0], [0, 0, 0, 0, 0]], np.int32))
        tensors = [outputs, *tape.gradient(outputs, network.trainable_weights)]
        return np.concatenate([tf.convert_to_tensor(tensor).numpy().ravel() for tensor in tensors])

    expected = compute_outputs_and_gradients()
    fuse_lstms(network)
    np.testing.assert_allclose(compute_outputs_and_gradients(), expected, atol=1e-4)


def test_training_is_seeded(train_model, labeled_path, tmp_path):
    subprocess.run(
        make_command("train", labeled_path, "--recipe", "title_lstm", "--out", tmp_path / "again"), check=True
    )
    assert predict_scores(tmp_path / "again") == pytest.approx(predict_scores(train_model("title_lstm")), abs=1e-4)


def test_train_selects_best_recipe_on_validation(run_cli, tmp_path):
    # The two words have the same letters, so character statistics cannot tell them apart.
    rows = generate_labeled_rows(400)
    lines = [
        {"text": f"{row['text']} {('loop', 'pool')[index % 2]}", "label": ("real", "fake")[index % 2]}
        for index, row in enumerate(list(rows)[::2])
    ]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, lines)))
    recipes = ["stylometry_clean", "ngram_logistic", "stylometry_raw"]
    report = json.loads(run_cli("train", "d.jsonl", "--recipe", *recipes, "-o", "m", "--json").stdout)
    assert list(report["comparison"]) == recipes
    assert report["model"] == json.loads((tmp_path / "m/config.json").read_bytes())["variant"] == "ngram_logistic"


def test_everyday_option_enables_not_news_reason(train_model):
    results = fakenews.load(train_model("robust")).assess_many(generate_everyday_rows(10, seed=1), language="en")
    assert {(result.verdict, result.reason) for result in results} == {("unsure", "not_news")}
    assert all(0.15 < result.fake < 0.3 for result in results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "naive_bayes", "--epochs", 2], "--epochs does nothing for naive_bayes"),
        (["--recipe", "lstm", "--base-rate", 0.2], "It is for: robust, thorough"),
        (["--encoder", "x"], "It is for: transformer"),
        (["--teacher-cache", "x"], "without --teacher"),
    ],
)
def test_unused_option_is_rejected(run_cli, labeled_path, options, message):
    assert message in run_cli("train", labeled_path, "-o", "m", *options).stderr


@pytest.mark.parametrize("seed", ["-1", "4294967296", "1.5"])
def test_invalid_seed_is_rejected(run_cli, labeled_path, capfd, seed):
    with pytest.raises(SystemExit):
        run_cli("train", labeled_path, "-o", "m", f"--seed={seed}")
    assert f"expected an integer from 0 to 4294967295, not '{seed}'" in capfd.readouterr().err


@pytest.mark.parametrize("recipe", ["naive_bayes", "lstm"])
def test_texts_without_tokens_are_rejected(run_cli, tmp_path, recipe):
    numbers = np.random.default_rng(0).integers(10**6, size=(200, 20))
    rows = [{"text": " ".join(map(str, row)), "label": ("real", "fake")[row[0] % 2]} for row in numbers]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, rows)))
    process = run_cli("train", "d.jsonl", "--recipe", recipe, "--language", "en", "-o", "m")
    assert process.returncode == 1
    assert "yield no vocabulary after cleaning" in process.stderr


def test_build_model_rejects_unknown_variant():
    with pytest.raises(InputError, match="one of simple_rnn, lstm, gru, bilstm; got 'cnn'"):
        model.build_model("cnn")


@pytest.mark.parametrize(
    ("tag", "code", "expected_text"),
    [("es-MX", "es", "gat runnings"), ("EN_us", "en", "gato run"), ("pl", "pl", "gatos runnings")],
)
def test_language_tag_selects_language_and_stemmer(run_cli, labeled_path, tmp_path, tag, code, expected_text):
    process = run_cli("train", labeled_path, "--recipe", "naive_bayes", "--language", tag, "-o", "m")
    predictor = fakenews.load(tmp_path / "m")
    assert (predictor.languages, predictor.clean("gatos runnings", language=tag)) == ([code], expected_text)
    assert "`fakenews adapt`" in process.stderr


def test_calibration_error_is_omitted_without_test_split(run_cli, tmp_path):
    rows = [
        row | {"split": "train" if index < 200 else "validation"}
        for index, row in enumerate(generate_labeled_rows(280))
    ]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = json.loads(run_cli("train", "d.jsonl", "--epochs", 1, "--base-rate", 0.3, "-o", "m", "--json").stdout)
    assert (report["split"], report["metrics"]["calibration_error"]) == ("validation", None)
    assert "calibration_error" not in report["intervals"]
    assert json.loads((tmp_path / "m/config.json").read_bytes())["base_rate"] == 0.3


def test_train_replaces_a_model_but_no_other_files(run_cli, labeled_path, tmp_path):
    for recipe in ("naive_bayes", "stylometry_raw"):
        assert run_cli("train", labeled_path, "--recipe", recipe, "--out", "m").returncode == 0
    assert not (tmp_path / "m/vocab.json").exists()
    (tmp_path / "m/notes.txt").write_text("mine")
    assert (
        "holds more than a model (notes.txt)"
        in run_cli("train", labeled_path, "--recipe", "naive_bayes", "-o", "m").stderr
    )
    assert (tmp_path / "m/notes.txt").read_text() == "mine"

import numpy as np
import pytest

from fakenews.datasets.types import Example, ExampleArrays
from fakenews.training.corpus import build_corpus, split_passages
from fakenews.training.debunks import make_debunks


def test_collection_factors_equalize_large_collections_and_keep_label_totals():
    sizes = {("large", False): 90, ("medium", False): 30, ("small", False): 10, ("large", True): 10, ("few", True): 2}
    news = [
        Example("", "text", fake, metadata={"collection": name})
        for (name, fake), size in sizes.items()
        for _ in range(size)
    ]
    corpus = build_corpus(ExampleArrays(news), [Example("", "recipe", False)])
    factors = corpus.compute_collection_factors(np.ones(len(corpus)), exponent=1)
    totals = np.add.reduceat(factors, np.cumsum([0, *sizes.values()]))
    assert totals == pytest.approx([130 / 3, 130 / 3, 130 / 3, 10, 2, 1])


def test_debunk_puts_a_hoax_between_an_introduction_and_refutations():
    hoax, introduction, refutation = "They hide the SECRET cure!", "A viral post names a mayor.", "That is false."
    news = ExampleArrays([Example("", hoax, True), Example("", "A calm lie.", True), Example("", "Wow! Rain!", False)])
    fact_check = Example("", f"{introduction} The town is small. {refutation}", False, metadata={"genre": "fact_check"})
    corpus = build_corpus(news, [fact_check])
    debunks = make_debunks(corpus, split_passages(corpus.texts, "en"), "en", seed=0)
    assert [debunk.article_index for debunk in debunks] == [3] * 4
    expected = {f"{introduction} {hoax}" + f" {refutation}" * count for count in (2, 3)}
    assert {debunk.text.replace('"', "") for debunk in debunks} <= expected

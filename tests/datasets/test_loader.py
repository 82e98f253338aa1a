import os
from pathlib import Path

import pytest

from fakenews.datasets.loader import load_dataset
from fakenews.errors import DataError
from fakenews.tables.types import ReadOptions
from tests.helpers.tables import write_workbook


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode("cp1252"))
    return root


def load_labels(*sources, fake_labels=(), real_labels=(), **options):
    dataset = load_dataset(sources, ReadOptions(**options), fake_labels, real_labels=real_labels)
    return {(example.text or example.title): example.fake for example in dataset.examples}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (
            "ISOT",
            {"Fake.csv": "title,text,subject,date\nt,hoax,a,b", "True.csv": "title,text,subject,date\nt,news,a,b"},
        ),
        ("WELFake", {"WELFake_Dataset.csv": ",title,text,label\n0,t,hoax,1\n1,,news,0"}),
        (
            "Kaggle 2018",
            {
                "train.csv": "id,title,author,text,label\n0,t,a,hoax,1\n1,t,a,news,0",
                "test.csv": "id,title,author,text\n2,t,a,unknown",
                "submit.csv": "id,label\n2,0",
            },
        ),
        ("IFND", {"IFND.csv": "id,Statement,Image,Web,Category,Date,Label\n2,hoax,,“A”,,,Fake\n3,news,,B,,,TRUE"}),
        ("FakeTrue.Br", {"FakeTrueBr_corpus.csv": "title_fake,fake,link_f,true,link_t\nt,hoax,,news,"}),
        ("Fake.br", {"full_texts/fake/1.txt": "hoax", "full_texts/true/1.txt": "news"}),
        ("folders of text", {"Fake/a.txt": "hoax", "Real/a.txt": "news"}),
    ],
)
def test_public_layouts_are_recognized_with_the_correct_labels(tmp_path, name, files):
    write_files(tmp_path, files)
    assert load_labels(tmp_path) == {"hoax": True, "news": False}
    dataset = load_dataset([tmp_path], ReadOptions())
    assert name in dataset.sources.values()
    if name in ("Fake.br", "FakeTrue.Br"):
        assert dataset.examples[0].pair == dataset.examples[1].pair is not None


def test_fakerecogna_has_zero_for_fake(tmp_path):
    header = ["Titulo", "Subtitulo", "Noticia", "Categoria", "Data", "Autor", "URL", "Classe"]
    rows = [
        header,
        ["t", "", "hoax", "", "", "", "https://a.example.com.br/1", 0.0],
        [],
        ["t", "", "news", *[""] * 4, 1],
    ]
    path = write_workbook(tmp_path / "FakeRecogna.xlsx", Sheet1=rows)
    assert load_labels(path) == {"hoax": True, "news": False}
    assert load_dataset([path], ReadOptions()).examples[0].outlet == "a.example.com.br"


@pytest.mark.parametrize(
    "text",
    [
        "text,label\nhoax,1\nnews,0",
        "text,label\nhoax,TRUE\nnews,FALSE",
        ",title,text,label\n0,t,hoax,1\n1,t,news,0",
        "text,label\nhoax,b\nnews,a",
    ],
)
def test_ambiguous_labels_need_fake_label_or_real_label(tmp_path, text):
    path = write_files(tmp_path, {"data.csv": text}) / "data.csv"
    with pytest.raises(DataError, match="--fake-label"):
        load_labels(path)
    assert load_labels(path, fake_labels=[text.split("\n")[1].split(",")[-1]]) == {"hoax": True, "news": False}
    assert load_labels(path, real_labels=[text.split(",")[-1]]) == {"hoax": True, "news": False}


@pytest.mark.parametrize(
    "text", ["text,is_fake\nhoax,1.0\nnews,0", "Text;Is Real\nhoax;no\nnews;Yes", "text,CLASS\nhoax, FAKE\nnews,Real "]
)
def test_unambiguous_labels_need_no_option(tmp_path, text):
    assert load_labels(write_files(tmp_path, {"data.csv": text})) == {"hoax": True, "news": False}


def test_sources_merge_and_every_dropped_row_is_counted(tmp_path):
    write_files(
        tmp_path, {"a.csv": "text,label\nhoax,fake\n,fake\njoke,satire\nlost,\na,b,c", "b.csv": "text,label\nnews,0"}
    )
    dataset = load_dataset([tmp_path / "a.csv", tmp_path / "b.csv"], ReadOptions(), ["1"])
    assert [(example.text, example.fake) for example in dataset.examples] == [("hoax", True), ("news", False)]
    assert dataset.dropped == {
        "no text": 1,
        "no label": 1,
        "malformed row": 1,
        "label 'satire' is neither fake nor real": 1,
    }


def test_files_named_for_splits_are_those_splits(tmp_path):
    write_files(tmp_path, {f"{name}.csv": f"text,label\n{name},fake" for name in ("train", "dev", "test", "extra")})
    examples = load_dataset([tmp_path], ReadOptions()).examples
    assert {example.text: example.split for example in examples} == {
        "train": "train",
        "dev": "validation",
        "test": "test",
    }


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("text,label\n", "no labeled articles"),
        ("title,text\na,b", "no label column"),
        ("text,label\na,", "has no labels"),
        ("text,label,split\na,fake,spare", "Expected train, validation or test"),
    ],
)
def test_unusable_data_gets_a_clear_error(tmp_path, text, expected_message):
    with pytest.raises(DataError, match=expected_message):
        load_labels(write_files(tmp_path, {"data.csv": text}) / "data.csv")


@pytest.mark.skipif("FAKENEWS_FORMATS" not in os.environ, reason="FAKENEWS_FORMATS names no directory of samples")
@pytest.mark.parametrize(
    ("directory_name", "fake_count", "real_count"),
    [
        *(("fakebr", 3, 3), ("faketruebr", 6, 6), ("fakerecogna", 3, 3), ("ifnd", 6, 6)),
        *(("isot", 8, 8), ("welfake", 6, 6), ("kaggle2018", 6, 4)),
    ],
)
def test_published_samples_have_the_expected_label_counts(directory_name, fake_count, real_count):
    examples = load_dataset([Path(os.environ["FAKENEWS_FORMATS"], directory_name)], ReadOptions()).examples
    assert sorted(example.fake for example in examples) == [False] * real_count + [True] * fake_count


@pytest.mark.parametrize(
    ("column", "fake", "real"), [("is_fake", "true", "false"), ("is_real", "0", "1"), ("fake", "yes", "no")]
)
def test_unknown_label_does_not_invert_the_others(tmp_path, column, fake, real):
    path = write_files(tmp_path, {"data.csv": f"text,{column}\nhoax,{fake}\nnews,{real}\nodd,unknown"})
    assert load_labels(path) == load_labels(path, fake_labels=[fake]) == {"hoax": True, "news": False}


def test_unknown_label_does_not_resolve_ambiguity(tmp_path):
    with pytest.raises(DataError, match="--fake-label"):
        load_labels(write_files(tmp_path, {"data.csv": "text,label\nhoax,true\nnews,false\nodd,unknown"}))
    with pytest.raises(DataError, match="clearly means real"):
        load_labels(write_files(tmp_path, {"data.csv": "text,label\nhoax,1\nodd,unknown"}), fake_labels=["1"])


def test_fake_label_applies_only_to_ambiguous_files(tmp_path):
    write_files(
        tmp_path,
        {"a.csv": "text,label\na,1\nb,0", "b.csv": "text,is_real\nc,1\nd,0", "c.csv": "text,label\ne,satire\nf,real"},
    )
    expected = {"a": True, "b": False, "c": False, "d": True, "e": True, "f": False}
    assert load_labels(tmp_path, fake_labels=["1", "satire"]) == expected
    added = load_dataset([tmp_path / "b.csv"], ReadOptions(), ["1"], is_only_dataset=False)
    assert [example.fake for example in added.examples] == [False, True]


def test_file_name_is_a_label_only_if_both_labels_occur(tmp_path):
    write_files(
        tmp_path, {"fake-news.csv": "text\nhoax", "real-news.csv": "text\nnews", "more.csv": "text,label\na,real"}
    )
    with pytest.raises(DataError, match="--label-column"):
        load_labels(tmp_path / "fake-news.csv", tmp_path / "more.csv")
    assert load_labels(tmp_path) == {"hoax": True, "news": False, "a": False}


def test_declaring_both_classes_drops_the_other_labels(tmp_path):
    path = write_files(tmp_path, {"a.csv": "text,label\na,remove\nb,keep\nc,approve\nd,unclear"}) / "a.csv"
    with pytest.raises(DataError, match="clearly means real") as error:
        load_labels(path, fake_labels=["remove"])
    assert error.value.parameters == ("real_label",)
    assert load_labels(path, fake_labels=["remove"], real_labels=["Keep", "approve"]) == {
        "a": True,
        "b": False,
        "c": False,
    }
    with pytest.raises(DataError, match="'keep' was declared as both fake and real"):
        load_labels(path, fake_labels=["keep"], real_labels=["KEEP"])


@pytest.mark.parametrize(
    "text", ["text,fake,verdict,error\nhoax,1.0,fake,\nnews,0.0,real,", "text,fake\nhoax,0.93\nnews,1.2e-05\nodd,1"]
)
def test_score_column_is_not_a_label_column(tmp_path, text):
    with pytest.raises(DataError, match="'fake' holds scores, not labels") as error:
        load_labels(write_files(tmp_path, {"scored.csv": text}))
    assert error.value.parameters == ("label_column",)


@pytest.mark.parametrize(("column", "fake", "real"), [("input_fake", 1, 0), ("is_real", 0, 1)])
def test_scored_table_keeps_its_own_labels(tmp_path, column, fake, real):
    text = f"text,{column},fake,verdict,error\nhoax,{fake},0.1,real,\nnews,{real},0.9,fake,"
    assert load_labels(write_files(tmp_path, {"scored.csv": text})) == {"hoax": True, "news": False}


@pytest.mark.parametrize(
    ("outlet", "url", "expected_outlet", "expected_site"),
    [
        ("", "https://web.archive.org/web/20200101000000/https://www.example.org/a", "example.org", "example.org"),
        ("", "https://news.example.co.uk/a", "news.example.co.uk", "example.co.uk"),
        ("www.Example.es", "https://example.org/a", "example.es", "example.es"),
        ("St. Ives Times", "", "st. ives times", "st. ives times"),
        ("", "", None, None),
    ],
)
def test_outlet_comes_from_its_column_or_the_url(tmp_path, outlet, url, expected_outlet, expected_site):
    write_files(tmp_path, {"a.csv": f"text,label,outlet,url\nhoax,fake,{outlet},{url}"})
    (example,) = load_dataset([tmp_path], ReadOptions()).examples
    assert (example.outlet, example.site) == (expected_outlet, expected_site)

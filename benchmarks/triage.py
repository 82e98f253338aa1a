"""Measure `triage`, or the named parts, for docs/triage.md: python -m benchmarks.triage [PART...]."""

import argparse
import random
from collections import defaultdict
from statistics import fmean, median

from sklearn.metrics import roc_auc_score

import fakenews
from benchmarks.corpus import load_examples
from benchmarks.launch import open_browser
from benchmarks.speed.workload import get_temp_path, run_python, write_labeled_file
from benchmarks.tables import ROOT, format_table, publish_table
from fakenews.evaluation.intervals import compute_mean_interval
from fakenews.triage.articles import ArticleRecord, ArticleText
from fakenews.triage.outlets import MIN_RATED_STORIES, collect_story_scores
from fakenews.triage.ranking import rank_stories

_STORY_COUNTS = (1, 3, 5, 10, 20)
_SAMPLE_COUNT = 200


def _score_outlets(split: str, model: str) -> list[tuple[bool, list[float]]]:
    """Return, for each outlet in `split`, its majority label and the scores that its rating would average."""
    examples = load_examples(f"en/{split}")
    articles = ((ArticleRecord(""), ArticleText(example.title, example.text)) for example in examples)
    ranking = rank_stories(articles, fakenews.load(model), 0)
    outlet_items = defaultdict(list)
    for example, item in zip(examples, ranking.items, strict=True):
        outlet_items[example.outlet].append(item)
    return [
        (fmean(examples[item.id].fake for item in items) >= 0.5, collect_story_scores(items, ranking.story_ids))
        for items in outlet_items.values()
    ]


def _build_outlet_row(outlets: list[tuple[bool, list[float]]], story_count: int) -> list[str]:
    rng = random.Random(0)
    labels, outlet_scores = zip(
        *((label, scores) for label, scores in outlets if len(scores) >= story_count), strict=True
    )
    sampled_auc = fmean(
        roc_auc_score(labels, [fmean(rng.sample(scores, story_count)) for scores in outlet_scores])
        for _ in range(_SAMPLE_COUNT)
    )
    # An outlet's true mean is known only where it has many stories.
    coverage = fmean(
        low <= fmean(scores) <= high
        for scores in [scores for _, scores in outlets if len(scores) >= max(_STORY_COUNTS)] * _SAMPLE_COUNT
        for low, high in [compute_mean_interval(rng.choices(scores, k=story_count), story_count)]
    )
    return [
        str(story_count),
        f"{sum(labels)} / {len(labels) - sum(labels)}",
        f"{sampled_auc:.3f}",
        f"{roc_auc_score(labels, list(map(fmean, outlet_scores))):.3f}",
        f"{coverage:.0%}" if story_count >= MIN_RATED_STORIES else "no rating",
    ]


def measure_outlets(split: str, model: str) -> None:
    """Publish how well the mean score of `model` separates the outlets of `split`, by their number of stories."""
    header = ["Stories", "Outlets with that many: unreliable / reliable", "ROC-AUC from that many"]
    header += ["From all that each has", "Intervals that hold the mean"]
    outlets = _score_outlets(split, model)
    table = format_table(header, [_build_outlet_row(outlets, story_count) for story_count in _STORY_COUNTS])
    publish_table("outlets" if (split, model) == ("test", "fast") else "unpublished", table)


def measure_speed(article_counts: list[int]) -> None:
    """Publish the time and memory of `triage` beside the time of `score`, for each of `article_counts`."""
    rows = []
    for article_count in article_counts:
        path = write_labeled_file("typical", article_count, copies=True)
        commands = (
            ("score", path, "--overwrite", "-o", get_temp_path("out.csv")),
            ("triage", path, "--json", "-o", get_temp_path("out.html")),
        )
        repeat_count = 3 if article_count < 50_000 else 1
        runs = [[run_python("-m", "fakenews", *command) for command in commands] for _ in range(repeat_count)]
        score_seconds, triage_seconds = (
            median(usage.seconds for usage in usages) for usages in zip(*runs, strict=True)
        )
        times = f"{score_seconds:.1f} s", f"{triage_seconds:.1f} s", f"{triage_seconds / score_seconds:.2f}x"
        rows.append([f"{article_count:,}", *times, f"{runs[0][1].megabytes:.0f} MB"])
    header = ["Articles", "`score`", "`triage`", "Ratio", "Peak memory of `triage`"]
    publish_table("triage-speed", format_table(header, rows))


def capture_picture() -> None:
    """Save a screenshot of the page for the manual's invented articles. It needs Chromium."""
    run_python("-m", "fakenews", "triage", "docs/morning.csv", "-o", get_temp_path("page.html"))
    with open_browser() as browser:
        page = browser.new_page(viewport={"width": 1100, "height": 760})
        page.goto(get_temp_path("page.html").as_uri())
        page.screenshot(path=ROOT / "docs/images/triage.png")


def main() -> None:
    """Run the parts that the command line names, or all."""
    parts = {
        "outlets": lambda: measure_outlets(arguments.split, arguments.model),
        "speed": lambda: measure_speed(arguments.articles),
        "picture": capture_picture,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)}")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--articles", type=int, nargs="+", default=[10_000, 100_000])
    arguments: argparse.Namespace = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()

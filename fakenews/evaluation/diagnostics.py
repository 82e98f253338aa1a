"""The conclusion and warnings of an evaluation, and the check for reversed labels."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from scipy.stats import mannwhitneyu

from fakenews.datasets.types import Example
from fakenews.errors import DataError
from fakenews.evaluation.intervals import compute_wilson_interval
from fakenews.evaluation.metrics import MIN_RELIABLE_ROWS
from fakenews.evaluation.thresholds import CONFIDENCE_LEVEL, ThresholdTable
from fakenews.inference.predictor import Predictor
from fakenews.inference.types import Assessment
from fakenews.storage.calibration import compute_logit

type Report = dict[str, Any]
type ScoredExamples = Sequence[tuple[Example, float]]

_MIN_BALANCED_ACCURACY = 0.8
_MAX_BASE_RATE_LOGIT_DIFFERENCE = 0.9  # an odds ratio of 2.5
# The maximum ROC-AUC and p-value for reversed labels. An error stops a command, so it needs stronger evidence.
_REVERSAL_WARNING_LIMITS, _REVERSAL_ERROR_LIMITS = (0.4, 0.025), (0.25, 0.0025)
_REVERSAL_SAMPLE_SIZE = 100  # per source and label
_ADAPT_ADVICE = "Fit it to your labels with `fakenews adapt DATA --out my-model`, which reports the improvement."
_HEADLINES = {
    "good_enough": "The model is good enough on this data.",
    "move_threshold": "The model is good enough on this data only at another threshold.",
    "not_good_enough": "The model is not good enough on this data.",
    "too_few_rows": "There are too few articles to say whether the model is good enough.",
    "check_labels": "The labels may be reversed. Check them before you judge the model.",
}
_POPULATIONS = {"false_alarms": "real articles", "review_budget": "articles"}


def _describe_reversed_labels(scored_examples: ScoredExamples, max_auc: float, max_p_value: float) -> str | None:
    """Return a message naming the sources whose real rows score significantly above their fake rows, or None.

    Sources with one label each, such as Fake.csv and True.csv, are tested together.
    """
    scores: defaultdict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for example, score in scored_examples:
        scores[example.source][example.fake].append(score)
    unpaired = {source: scores.pop(source) for source in list(scores) if not all(scores[source])}
    for real_scores, fake_scores in unpaired.values():
        scores[", ".join(unpaired)][False].extend(real_scores)
        scores[", ".join(unpaired)][True].extend(fake_scores)
    reversed_aucs = {}
    for source, (real_scores, fake_scores) in scores.items():
        if real_scores and fake_scores:
            result = mannwhitneyu(fake_scores, real_scores, alternative="less")
            auc = result.statistic / (len(fake_scores) * len(real_scores))
            if auc < max_auc and result.pvalue < max_p_value:
                reversed_aucs[source] = auc
    if not reversed_aucs:
        return None
    return (
        f"The labels of {', '.join(reversed_aucs) or 'the data'} look reversed: in "
        f"{1 - min(reversed_aucs.values()):.0%} of pairs, the article labeled real reads more like fake news than the "
        "one labeled fake. Check which label means fake, and set it with --fake-label."
    )


def check_label_orientation(examples: Sequence[Example], predictor: Predictor) -> None:
    """Raise `DataError` if the scores that `predictor` gives a sample of `examples` show reversed labels."""
    strata = defaultdict(list)
    for example in examples:
        strata[example.source, example.fake].append(example)
    rng = random.Random(0)
    sample = [row for rows in strata.values() for row in rng.sample(rows, min(_REVERSAL_SAMPLE_SIZE, len(rows)))]
    results = zip(sample, predictor.assess_many(example.article for example in sample), strict=True)
    scored_examples = [(example, result.fake) for example, result in results if isinstance(result, Assessment)]
    if message := _describe_reversed_labels(scored_examples, *_REVERSAL_ERROR_LIMITS):
        raise DataError(f"{message} If the labels are right, use --trust-labels.")


def compute_baseline(table: ThresholdTable) -> Report:
    """Return the metrics of predicting the majority label of `table` for every row."""
    accuracy = round(max(table.fake_count, table.real_count) / (table.fake_count + table.real_count), 6)
    label = "fake" if table.fake_count > table.real_count else "real"
    return {"label": label, "accuracy": accuracy, "balanced_accuracy": 0.5}


def _format_outcome(recall: float, false_positive_rate: float) -> str:
    return f"catches {recall:.0%} of fakes and flags {false_positive_rate:.1%} of real articles"


def _find_warnings(report: Report, table: ThresholdTable, scored_examples: ScoredExamples) -> Iterator[tuple[str, str]]:
    if message := _describe_reversed_labels(scored_examples, *_REVERSAL_WARNING_LIMITS):
        yield "reversed_labels", message
    if min(table.fake_count, table.real_count) < MIN_RELIABLE_ROWS:
        yield (
            "too_few_rows",
            f"Too few rows: with {table.fake_count:,} fake and {table.real_count:,} real articles, the metrics are "
            f"imprecise. Label at least {MIN_RELIABLE_ROWS} of each.",
        )
    observed_rate, assumed_rate = table.fake_count / len(scored_examples), report["base_rate"]
    low, high = compute_wilson_interval(observed_rate, len(scored_examples))
    logit_difference = abs(compute_logit(observed_rate) - compute_logit(assumed_rate))
    if logit_difference > _MAX_BASE_RATE_LOGIT_DIFFERENCE and not low <= assumed_rate <= high:
        yield (
            "base_rate",
            f"The base rate is far from the model's: {observed_rate:.1%} of these articles are fake, and the scores "
            f"assume {assumed_rate:.1%}. If this data is representative, use --base-rate {observed_rate:.3g}. If not, "
            "accuracy and precision will differ in use.",
        )


def _select_conclusion(report: Report, table: ThresholdTable, warning_codes: set[str]) -> tuple[str, str]:
    """Return the conclusion's code and the recommended next step."""
    if "reversed_labels" in warning_codes:
        return "check_labels", f"If the labels are right, the model does not suit them. {_ADAPT_ADVICE}"
    metrics, (low, high) = report["metrics"], report["intervals"]["balanced_accuracy"]
    is_sufficient = (
        metrics["balanced_accuracy"] >= _MIN_BALANCED_ACCURACY and metrics["accuracy"] > report["baseline"]["accuracy"]
    )
    best = None if is_sufficient else table.find_most_balanced()
    if best and (best["share_caught"] + 1 - best["share_false_alarms"]) / 2 < _MIN_BALANCED_ACCURACY:
        best = None
    if "too_few_rows" in warning_codes and (best or low < _MIN_BALANCED_ACCURACY <= high):
        return "too_few_rows", "Label more articles, and evaluate again."
    if is_sufficient:
        return "good_enough", "Have a person read what it flags: it judges the writing, not the facts."
    if best:
        outcome = _format_outcome(best["share_caught"], best["share_false_alarms"])
        return "move_threshold", (
            f"With --threshold {best['threshold']} it {outcome} "
            f"(up to {best['upper_bound']:.1%} on new data). That threshold maximizes balanced accuracy, and ignores "
            "the limits below. `fakenews adapt` may do better."
        )
    return "not_good_enough", _ADAPT_ADVICE


def _format_recommendation(constraint: str, limit: float, best: Report | None, rows: int, min_rows: int) -> str:
    population, confidence = _POPULATIONS[constraint], f"{CONFIDENCE_LEVEL:.0%} confidence"
    goal = f"at most {100 * limit:g}% of {population}" + " for review" * (constraint == "review_budget")
    if rows < min_rows:
        return (
            f"Too few rows to recommend a threshold that flags {goal}: {confidence} needs at least {min_rows:,} "
            f"{population}, and the data has {rows:,}."
        )
    if best is None:
        return (
            f"No threshold catches a fake and flags {goal} with {confidence}. Label more articles or raise the limit."
        )
    return (
        f"To flag {goal}, use --threshold {best['threshold']}. Here it "
        f"{_format_outcome(best['share_caught'], best['share_false_alarms'])}, which is {best['share_flagged']:.1%} of "
        f"all articles. On similar data it flags at most {best['upper_bound']:.1%} of {population}, with {confidence}."
    )


def build_diagnostics(report: Report, table: ThresholdTable, scored_examples: ScoredExamples) -> Report:
    """Return the `summary` and `warnings` of the evaluation `report`, whose rows are `scored_examples`."""
    warnings = dict(_find_warnings(report, table, scored_examples))
    conclusion, next_step = _select_conclusion(report, table, set(warnings))
    metrics, baseline, refused_count = report["metrics"], report["baseline"], sum(report["refused"].values())
    low, high = report["intervals"]["balanced_accuracy"]
    findings = [
        f"At the threshold {report['threshold']} it {_format_outcome(metrics['recall'], metrics['false_alarms'])}.",
        f"Its accuracy is {metrics['accuracy']:.1%}. The baseline, which calls every article {baseline['label']}, "
        f"reaches {baseline['accuracy']:.1%}.",
        f"Its balanced accuracy is {metrics['balanced_accuracy']:.1%} ({low:.0%} to {high:.0%}). The baseline's is "
        f"50%, and {_MIN_BALANCED_ACCURACY:.0%} counts as good enough.",
        f"It is unsure of {report['verdicts'].get('unsure', 0):,} of {len(scored_examples):,} articles, which count as "
        "not flagged." + f" Another {refused_count:,} could not be scored, and are excluded." * bool(refused_count),
    ]
    return {
        "summary": {
            "conclusion": conclusion,
            "headline": _HEADLINES[conclusion],
            "findings": findings,
            "next_step": next_step,
            "thresholds": [_format_recommendation(name, **fields) for name, fields in report["recommended"].items()],
        },
        "warnings": [{"code": code, "message": message} for code, message in warnings.items()],
    }

"""Labeled articles: one example, a data set, and examples as arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from publicsuffixlist import PublicSuffixList

from fakenews.datasets.weighting import assign_outlet_groups, compute_outlet_weights, sample_evenly
from fakenews.text.articles import join_article
from fakenews.text.normalization import normalize_article

SPLITS = ("train", "validation", "test")
_MIN_OUTLETS_PER_LABEL = 10


@cache
def _load_public_suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False)


@dataclass(frozen=True, slots=True)
class Example:
    """One labeled article. Only `title` and `text` ever reach a model.

    Attributes:
        source: The name of its file or directory.
        split: One of `SPLITS`, if the data defines it.
        pair: Shared by articles that must stay in one split.
        row: Its row number in the source, as a spreadsheet shows it.
        metadata: The row's other cells, for audits and reports.
    """

    title: str
    text: str
    fake: bool
    source: str = ""
    outlet: str | None = None
    split: str | None = None
    pair: str | None = None
    row: int | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def article(self) -> str:
        """The headline and body as one string."""
        return join_article(self.title, self.text)

    @property
    def site(self) -> str | None:
        """The outlet's registered domain, or its name. Subdomains of one site are split and weighted together."""
        return self.outlet and (_load_public_suffixes().privatesuffix(self.outlet) or self.outlet)


@dataclass
class Dataset:
    """Examples from one or more sources.

    Attributes:
        examples: The rows to split.
        added: Rows for training only.
        sources: The layout that each file or directory was recognized as, by path.
        dropped: The number of unusable rows, by reason.
    """

    examples: list[Example] = field(default_factory=list)
    added: list[Example] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)

    def add_training_rows(self, other: Dataset) -> None:
        """Add the rows of `other` for training only, except for its validation and test rows."""
        added = [example for example in other.examples if example.split in (None, "train")]
        self.added += added
        self.sources |= other.sources
        self.dropped += other.dropped + Counter({"held out by added training data": len(other.examples) - len(added)})

    def add_validation_rows(self, other: Dataset) -> None:
        """Add all rows of `other` to the validation split."""
        self.examples += [replace(example, split="validation") for example in other.examples]
        self.sources |= other.sources
        self.dropped += other.dropped


class ExampleArrays:
    """The fields of `examples` as parallel arrays."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.fake = np.array([example.fake for example in examples], bool)
        self.outlets = [example.outlet for example in examples]
        self.sites = [example.site for example in examples]
        site_counts = [len(set(compress(self.sites, self.fake == label))) for label in (False, True)]
        self.has_many_outlets = min(site_counts) >= _MIN_OUTLETS_PER_LABEL

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def articles(self) -> list[str]:
        """Each headline and body as one string."""
        return [example.article for example in self.examples]

    @cached_property
    def texts(self) -> list[str]:
        """The normalized articles, which are the input of every model."""
        return [normalize_article(example.article) for example in self.examples]

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """Weights under which no outlet or label dominates.

        They are all 1 if a label has few effective outlets, since equalizing those would discard most of the data.
        """
        for label in (False, True):
            outlet_sizes = Counter(compress(self.sites, self.fake == label)).values()
            if sum(outlet_sizes) ** 2 <= _MIN_OUTLETS_PER_LABEL * sum(size**2 for size in outlet_sizes):
                return np.ones(len(self))
        is_fact_checked = np.array([example.metadata.get("label_basis") == "fact_check" for example in self.examples])
        return compute_outlet_weights(self.sites, self.fake, is_fact_checked)

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """The group id of each row: its site, or the row itself if there are few outlets."""
        return assign_outlet_groups(self.sites) if self.has_many_outlets else np.arange(len(self))

    def select_rows(self, indices: NDArray[np.intp]) -> ExampleArrays:
        """Return the examples at `indices`."""
        return ExampleArrays([self.examples[index] for index in indices.tolist()])

    def take_sample(self, row_count: int, seed: int) -> ExampleArrays:
        """Return at most `row_count` random examples, in order, taken from each outlet and label in turn."""
        if len(self) <= row_count:
            return self
        return self.select_rows(sample_evenly(2 * self.groups + self.fake, row_count, seed))

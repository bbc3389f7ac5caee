"""The family of raw strings."""

from collections.abc import Callable, Collection, Iterator, Sequence, Set
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, Self

import numpy as np
from scipy import sparse

from bayesnb.arrays import Array, Bools, Floats, Ints, Names, Parameters
from bayesnb.checks import check_size
from bayesnb.conjugates import Conjugate
from bayesnb.data.cells import Cells, for_kernels
from bayesnb.data.errors import show
from bayesnb.data.levels import Levels
from bayesnb.data.patterns import pattern_error
from bayesnb.data.table import SparseTable, Table
from bayesnb.data.text import Documents, Tokeniser, joins_scripts, sorted_order
from bayesnb.data.unicode import normalise_text
from bayesnb.deferred import Deferred
from bayesnb.families.base import LeftOut, Reads
from bayesnb.families.categorical import evidence_given_levels
from bayesnb.families.conjugate import AnyConjugate
from bayesnb.families.encoded import Encoded
from bayesnb.families.given_row import DrawScorer
from bayesnb.families.scoring import LooScorer, Scorer, scores_of
from bayesnb.families.soft import SoftRows
from bayesnb.families.statistics import check_table
from bayesnb.families.terms import FittedTerms, Terms
from bayesnb.families.update import Method, Update
from bayesnb.families.words import BagOfWords, WordCounts, WordPresence, commonest
from bayesnb.priors import Hyperparameter

_sklearn_text: Any = Deferred("sklearn.feature_extraction.text")

_LONGEST_WORD = 20

_EVENTS: dict[str, BagOfWords | WordPresence] = {
    "counts": BagOfWords(),
    "presence": BagOfWords(),
    "bernoulli": WordPresence(),
}


@dataclass(frozen=True, repr=False)
class Text(Encoded[WordCounts, Conjugate]):
    """A column of raw strings, in any script.

        p[label]   ~ Dirichlet(alpha)
        words[row] ~ Multinomial(the text's length, p[label[row]])

    This is `Multinomial` on the counts of its words, or under `event="bernoulli"`, `Bernoulli` on
    their presence. The vocabulary is the words seen in training, and any other word is left out of
    the product.

    Parameters
    ----------
    prior : Dirichlet, Prior, "flat" or mapping from class label to Dirichlet, optional
        The default gives each word a pseudo-count of one over the number of classes. Under
        `event="bernoulli"`, Beta takes the place of Dirichlet.
    alpha : float, optional
        A pseudo-count for every word, in place of `prior`.
    event : {"counts", "presence", "bernoulli"}, default "counts"
        "presence" counts a word once in each text. "bernoulli" gives each word its own
        probability of appearing, so that its absence is evidence too.
    length : {"full", "sqrt"}, default "full"
        "sqrt" divides a text's log likelihood by the square root of its length, which is how many
        of its words are counted. A long text repeats itself, so its evidence grows more slowly
        than its length. Like a calibration's exponent, this is no part of the generative model:
        the posterior, `to_pymc`, `log_evidence`, simulated texts and novelty stay as they are.
    part : {"whole", "opening", "ending"}, default "whole"
        Count only the first or the last third of each text.
    unit : {"word", "char"}, default "word"
        A word is a run of letters and digits, or an emoji. In scripts without spaces, such as
        Chinese, it is one character.
    ngrams : int or (int, int), default 1
        The shortest and longest runs of units to count. A number n means (1, n).
    min_count : float, default 1
        Words counted less often than this in all the training texts together are unseen.
    max_words : int, optional
        Whenever the vocabulary outgrows this, its rarest words are forgotten, so that endless
        batches take bounded memory. A word that comes back is counted from 0.
    vocabulary : sequence of str, optional
        All the words to count, seen or not, in place of those in the training texts.
    stop_words : "english" or collection of str, optional
        Words to drop, before n-grams are formed.
    lowercase : bool, default True
    normalize : bool, default True
        Read full-width, half-width and styled letters as the usual ones, drop invisible characters
        such as soft hyphens, and end a word where katakana or Hangul meets another script.
    tokenizer : str or callable, optional
        A regular expression that matches each word, or a function from a text to its words.
        It sees the text in composed form (NFC), after `normalize` and `lowercase`.

    Examples
    --------
    >>> import bayesnb as bnb
    >>> texts = ["Win money now", "Free money", "Lunch at noon?", "See you at lunch"]
    >>> model = bnb.NaiveBayes(bnb.Text()).fit(texts, ["spam", "spam", "ham", "ham"])
    >>> model.predict(["free MONEY!"]).tolist()
    ['spam']
    """

    joint = True
    groups_columns = False

    _: KW_ONLY
    alpha: Hyperparameter | None = None
    event: Literal["counts", "presence", "bernoulli"] = "counts"
    length: Literal["full", "sqrt"] = "full"
    part: Literal["whole", "opening", "ending"] = "whole"
    unit: Literal["word", "char"] = "word"
    ngrams: int | tuple[int, int] = 1
    min_count: float = 1
    max_words: int | None = None
    vocabulary: Sequence[str] | None = None
    stop_words: str | Collection[str] | None = None
    lowercase: bool = True
    normalize: bool = True
    tokenizer: str | Callable[[str], Sequence[str]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.event not in tuple(_EVENTS):
            self._refuse("event", '"counts", "presence" or "bernoulli"')
        if self.length not in ("full", "sqrt"):
            self._refuse("length", '"full" or "sqrt"')
        if self.part not in ("whole", "opening", "ending"):
            self._refuse("part", '"whole", "opening" or "ending"')
        if self.unit not in ("word", "char"):
            self._refuse("unit", '"word" or "char"')
        if not isinstance(self.normalize, bool | np.bool_):
            self._refuse("normalize", "True or False")
        if isinstance(self.ngrams, list):
            object.__setattr__(self, "ngrams", tuple(self.ngrams))
        span = self._span
        whole = len(span) == 2 and all(isinstance(n, Integral) for n in span)
        if not (whole and 1 <= span[0] <= span[1]):
            self._refuse("ngrams", "a length of 1 or more, or a pair (shortest, longest)")
        if not (isinstance(self.min_count, Real) and self.min_count >= 1):
            self._refuse("min_count", "a count of 1 or more")
        most = 1 if self.max_words is None else self.max_words
        if not (isinstance(most, Integral) and most >= 1):
            self._refuse("max_words", "None or a count of 1 or more")
        if not (isinstance(self.stop_words, str) and self.stop_words == "english"):
            self._normalise_words("stop_words", '"english" or a list of words')
        self._normalise_words("vocabulary", "a list of words")
        if self.vocabulary is not None and self.min_count > 1:
            self._refuse("min_count", "1 when the vocabulary is given")
        if self.vocabulary is not None and self.max_words is not None:
            self._refuse("max_words", "None when the vocabulary is given")
        if isinstance(self.tokenizer, str):
            if error := pattern_error(self.tokenizer):
                self._refuse("tokenizer", f"a valid regular expression ({error})")
        elif not (self.tokenizer is None or callable(self.tokenizer)):
            self._refuse("tokenizer", "a regular expression as a string, or a function")
        for name in "stop_words", "tokenizer":
            if self.unit == "char" and getattr(self, name):
                self._refuse(name, 'None when unit="char"')

    def _normalise_words(self, name: str, rule: str) -> None:
        """Normalise an option that lists words, as the tokens will be normalised."""
        if (given := getattr(self, name)) is None:
            return
        words: Any = list(given) if np.iterable(given) and not isinstance(given, str) else [None]
        if not all(isinstance(word, str) for word in words):
            self._refuse(name, rule)
        normalised = [normalise_text(str(word), self.normalize) for word in words]
        normalised = [word.lower() for word in normalised] if self.lowercase else normalised
        splits = self.normalize and self.unit == "word" and self.tokenizer is None
        if splits and (word := next(filter(joins_scripts, normalised), None)):
            raise ValueError(
                f"Text's {name} has {show(word)}, which can never be counted, because a word ends "
                "where its script changes. List its parts, or use normalize=False."
            )
        ordered = sorted(normalised) if isinstance(given, Set) else normalised
        object.__setattr__(self, name, tuple(dict.fromkeys(ordered)))

    def _refuse(self, name: str, rule: str) -> NoReturn:
        raise ValueError(f"Text's {name} must be {rule}, but it is {show(getattr(self, name))}.")

    @property
    def _span(self) -> tuple[int, int]:
        return self.ngrams if isinstance(self.ngrams, tuple) else (1, self.ngrams)

    @property
    def word_counter(self) -> Tokeniser:
        stop_words = self.stop_words or ()
        if stop_words == "english":
            stop_words = _sklearn_text.ENGLISH_STOP_WORDS
        return Tokeniser(
            self.unit, self._span, self.lowercase, self.normalize, tuple(stop_words), self.tokenizer
        )

    @property
    def inner(self) -> BagOfWords | WordPresence:
        return _EVENTS[self.event]

    @property
    def novelty_family(self) -> AnyConjugate:
        # A text is judged by the words that it has: those that it lacks would outnumber them.
        return replace(self, event="presence", prior=None) if self.event == "bernoulli" else self

    @property
    def reads(self) -> Reads:
        return "text"

    @property
    def has_fixed_levels(self) -> bool:
        return self.vocabulary is not None

    def with_levels(self, levels: Sequence[Any]) -> Self:
        return replace(self, vocabulary=levels, max_words=None)

    def sample(
        self,
        statistics: WordCounts,
        parameters: Parameters,
        rng: np.random.Generator,
        like: Floats | None,
    ) -> Array:
        like = None if like is None else np.nan_to_num(like)
        return super().sample(statistics, parameters, rng, like)

    def count_words(self, texts: list[str]) -> tuple[Any, Any]:
        """A (texts, words) CSR matrix of the counts in each text's `part`, and its words."""
        if self.part == "opening":
            texts = [text[: _word_boundary(text, len(text) // 3)] for text in texts]
        elif self.part == "ending":
            texts = [text[_word_boundary(text, 2 * len(text) // 3) :] for text in texts]
        return self.word_counter.count(texts)

    def _count(self, table: Table) -> tuple[Any, Any]:
        """A (rows, words) CSR matrix, and its words as an Arrow array."""
        documents = Documents.read(table)
        counts, words = self.count_words(documents.texts)
        if self.event != "counts":
            counts.data[:] = 1
        return documents.by_row(counts), words

    def _known_words(self, counts: Any, words: Any, statistics: WordCounts) -> Any:
        """The counts of the words that are in the vocabulary, by their entries."""
        entries = statistics.find(words)[counts.indices]
        known = entries < statistics.shape[1]
        starts = np.concatenate([[0], np.cumsum(known)])[counts.indptr].astype(counts.indptr.dtype)
        shape = (counts.shape[0], statistics.shape[1])
        return sparse.csr_array((counts.data[known], entries[known], starts), shape)

    def word_counts(self, table: Table, statistics: WordCounts) -> Any:
        return self._known_words(*self._count(table), statistics)

    def word_frequencies(self, statistics: WordCounts) -> Floats:
        return np.asarray(self.mle(statistics)["p"].sum(axis=0))

    def encode(self, table: Table, statistics: WordCounts) -> Table:
        return SparseTable(self.word_counts(table, statistics))

    def count_cells(self, table: Table, statistics: WordCounts) -> tuple[Floats, Floats]:
        counts, words = self._count(table)
        known = self._known_words(counts, words, statistics).astype(float).sum(axis=1)
        return known[:, None], counts.sum(axis=1) - known

    def observed(self, table: Table, statistics: WordCounts) -> Floats:
        what = f"The word counts of {len(table):,} texts"
        check_size(len(table) * statistics.shape[1], what, "Use fewer rows, or raise min_count.")
        observed: Floats = self.word_counts(table, statistics).astype(float).toarray()
        if self.event == "bernoulli":  # for the others, a missing text is like an empty one
            observed[~_has_text(table)] = np.nan
        return observed

    def decode(self, statistics: WordCounts, observed: Array) -> list[Array]:
        words, join = np.array(statistics.words, object), self.word_counter.separator.join
        texts = (join(words.repeat(row.astype(int))) for row in observed)
        return [np.fromiter(texts, object, len(observed))]

    def summarise(self, table: Table, labels: Ints, weights: Floats, n_classes: int) -> WordCounts:
        counts, words = self._count(table)
        check_table(n_classes, len(words))
        indices, values = for_kernels(counts.indices), for_kernels(counts.data)
        cells = Cells(counts.indptr.astype(np.int64), indices, values, len(words))
        sums = cells.class_sums(labels, weights, n_classes)
        rows = np.bincount(labels, weights * _has_text(table), n_classes)[:, None].astype(float)
        if self.vocabulary is not None:
            levels = Levels((tuple(self.vocabulary),))
            check_table(n_classes, len(levels))
            declared = np.zeros((n_classes, len(levels) + 1))  # the last takes all other words
            declared[:, levels.entries_of([words.to_pylist()])] = sums
            return WordCounts(declared[:, :-1].copy(), levels, rows)
        kept = commonest(sums, self.max_words)  # `words` has the stop words too, uncounted
        order = kept[sorted_order(words.take(kept))]
        return WordCounts.of_strings(sums[:, order], words.take(order), rows, self.max_words)

    def soft_rows(self, table: Table, statistics: WordCounts) -> SoftRows[WordCounts]:
        of_counts, has_text = super().soft_rows(table, statistics), _has_text(table)

        def with_words(found: Any, shares: Floats) -> WordCounts:
            counts = found.total if self.event == "bernoulli" else found.counts
            return WordCounts(counts, statistics.levels, (has_text @ shares)[:, None])

        def score(values: Parameters, out: Floats) -> None:
            untouched = out[~has_text]
            of_counts.score(values, out)
            out[~has_text] = untouched

        return replace(of_counts.then(with_words), score=score)

    def _is_rare(self, pooled: Floats, rounding: Floats) -> Bools:
        if self.vocabulary is not None:
            return np.zeros(len(pooled), bool)
        # A fractional weight can count a word less than once, and 1 still keeps every word seen.
        return pooled < self.min_count - rounding if self.min_count > 1 else pooled <= rounding

    def usable(self, statistics: WordCounts) -> WordCounts:
        pooled = statistics.counts.sum(axis=0)
        kept = ~self._is_rare(pooled, 1e-12 * pooled)
        if kept.all():
            return statistics
        return statistics.of_words(np.flatnonzero(kept))

    def left_out(
        self, statistics: WordCounts, columns: Names, method: Method
    ) -> dict[int, LeftOut]:
        reason = "no word reaches min_count" if self.min_count > 1 else "no words in training"
        return {} if statistics.words else {0: LeftOut.because(reason)}

    def log_evidence(self, prior: Conjugate, statistics: WordCounts) -> Floats:
        return np.asarray(super().log_evidence(prior, statistics).sum(axis=1, keepdims=True))

    def row_exponents(self, table: Table, statistics: WordCounts) -> Floats:
        if self.length == "full":
            return super().row_exponents(table, statistics)
        return _inverse_root_length(self.word_counts(table, statistics))

    def without_row_exponents(self, score: Scorer, statistics: WordCounts) -> Scorer:
        if self.length == "full":
            return score

        def density(table: Table, out: Floats) -> None:
            out += scores_of(score, table, out.shape[1]) / self.row_exponents(table, statistics)

        return density

    def scorer(self, update: Update[WordCounts, Conjugate]) -> Scorer:
        of_counts: Update[Any, Any] = update
        return self.of_raw_cells(self.inner.scorer(of_counts), update.statistics, update.exponents)

    def of_raw_cells(self, score: Scorer, statistics: WordCounts, exponents: Floats) -> Scorer:
        def score_texts(table: Table, out: Floats) -> None:
            missing = ~_has_text(table)  # a missing text lacks no word, as an empty one does
            untouched = out[missing]
            counts = self.word_counts(table, statistics)
            if self.length == "full":
                score(SparseTable(counts), out)
            else:
                scores = scores_of(score, SparseTable(counts), out.shape[1])
                out += np.multiply(scores, _inverse_root_length(counts), out=scores)
            out[missing] = untouched

        return score_texts

    def given_row(
        self, update: Update[WordCounts, Conjugate], n: int, rng: np.random.Generator
    ) -> DrawScorer | None:
        inner: AnyConjugate = self.inner
        if self.length == "sqrt" and not self.has_simplex:  # only a count can carry a row's weight
            return None
        score = inner.given_row(update, n, rng)
        assert score is not None

        def score_texts(table: Table, joined: Ints, out: Floats) -> None:
            counts, missing = self.word_counts(table, update.statistics), ~_has_text(table)
            if self.length == "sqrt":
                counts = sparse.csr_array(counts.multiply(_inverse_root_length(counts)))
            untouched = out[missing]
            score(SparseTable(counts), joined, out)
            out[missing] = untouched

        return score_texts

    def leave_one_out(self, update: Update[WordCounts, Conjugate]) -> LooScorer:
        of_counts: Update[Any, Any] = update
        score_counts = self.inner.leave_one_out(of_counts)
        pooled = update.statistics.counts.sum(axis=0)

        def score(table: Table, labels: Ints, removed: Floats) -> Floats:
            cells = Cells.from_csr(self.word_counts(table, update.statistics))
            present = _has_text(table)
            removed = removed * present
            before = pooled[cells.indices]
            after = before - np.repeat(removed, np.diff(cells.starts)) * cells.values
            unseen = self._is_rare(after, 1e-12 * before)
            scores = self.inner.without_unseen(update, score_counts, cells, unseen, labels, removed)
            if self.length == "sqrt":  # as after a refit, the row's unseen words have no length
                scores *= _inverse_root_length(cells.with_values(cells.values * ~unseen).to_csr())
            return np.where(present[:, None], scores, 0)

        return score

    def terms(self, fit: FittedTerms, table: Table, statistics: Any) -> Iterator[Terms]:
        counts, missing = self.word_counts(table, statistics), ~_has_text(table)
        if self.length == "full":
            return self._terms(fit, counts, missing, statistics)
        exponents = _inverse_root_length(counts)
        in_full = replace(fit, totals=lambda: fit.totals() / exponents)
        return (each.times(exponents) for each in self._terms(in_full, counts, missing, statistics))

    def _terms(
        self, fit: FittedTerms, counts: Any, missing: Bools, statistics: Any
    ) -> Iterator[Terms]:
        terms = self.inner.terms(fit, SparseTable(counts), statistics)
        assert terms is not None  # words are always split
        yield next(terms)
        for of_whole_rows in terms:
            of_whole_rows.logs[missing] = 0
            yield of_whole_rows

    def information(self, statistics: WordCounts, estimate: Parameters) -> Floats:
        return np.asarray(super().information(statistics, estimate).sum(keepdims=True))

    def evidence_apart_and_pooled(
        self, statistics: WordCounts, prior: Conjugate | None
    ) -> tuple[Floats, Floats]:
        if prior is None:
            return evidence_given_levels(statistics.counts, statistics.simplexes)
        return self.log_evidence(prior, statistics), self.log_evidence(prior, statistics.pooled())


def _word_boundary(text: str, position: int) -> int:
    """The next space, or in a script without spaces, the position itself."""
    return max(text.find(" ", position, position + _LONGEST_WORD), position)


def _inverse_root_length(counts: Any) -> Floats:
    """As (rows, 1), from (rows, words) counts. A text without words gets 1."""
    return np.asarray(1 / np.sqrt(np.maximum(counts.sum(axis=1, dtype=float), 1)))[:, None]


def _has_text(table: Table) -> Bools:
    return table.column(0).coded()[0] >= 0

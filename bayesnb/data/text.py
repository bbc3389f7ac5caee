"""A column of raw strings as counts of words or characters. Polars and Arrow do the scanning."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from bayesnb.arrays import Bools, Ints
from bayesnb.data.cells import for_kernels
from bayesnb.data.errors import show
from bayesnb.data.table import Table
from bayesnb.kernels.tokens import expand, tally

#: These scripts put no spaces between words, so each of their characters stands alone.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = (
    rf"[\w--[\p{{M}}\p{{Cf}}{_UNSPACED}]][\w--[{_UNSPACED}]]*"
    rf"|[\w&&[{_UNSPACED}]]\p{{M}}*|\p{{Extended_Pictographic}}"
)

#: Python's `re` knows no scripts by name: Thai, Lao, Myanmar, Khmer, kana and Han.
_ROUGH_WORD = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]{3}")
_LETTER = re.compile(r"[^\W\d_]")

#: Characters tokenised at a time, which bounds the memory that their tokens take.
_BATCH = 2**24


def count_words(text: str) -> int:
    """Roughly how many words a string has, to tell prose from codes. Numbers are none."""
    return sum(1 for piece in _ROUGH_WORD.sub("w ", text).split() if _LETTER.search(piece))


def pattern_error(pattern: str) -> str | None:
    """Why Polars cannot use a regular expression, if it cannot."""
    import polars as pl

    try:
        pl.Series([""]).str.extract_all(pattern)
    except pl.exceptions.ComputeError as error:
        return str(error).split("error: ")[-1].splitlines()[0]
    return None


def refuse_texts(table: Table, family: str) -> None:
    """Point to `Text` when a family of counts is given strings."""
    for j in range(0 if table.is_numeric() else len(table.names)):
        column = table.column(j)
        if column.values is None:
            continue
        for row in np.flatnonzero(np.isnan(column.numbers()) & (column.data >= 0))[:1].tolist():
            reason = (
                f"{family} needs numbers. For raw text use NaiveBayes(Text()), which counts the "
                "words itself; for levels use Categorical(); or mark the value as missing."
            )
            table.refuse_cell(row, j, column.values[column.data[row]], reason)


class Documents(NamedTuple):
    """The distinct texts of a column, and each row's position among them, or -1 if missing."""

    texts: list[str]
    of_row: Ints

    @property
    def present(self) -> Bools:
        return self.of_row >= 0

    @classmethod
    def read(cls, table: Table) -> "Documents":
        column = table.column(0)
        codes, values = column.coded()
        if len(codes) < len(values) or not np.bincount(codes[codes >= 0], None, len(values)).all():
            used, codes = np.unique(np.append(codes, -1), return_inverse=True)
            codes, values = codes[:-1] - 1, [values[code] for code in used[1:].tolist()]
        if not set(map(type, values)) <= {str}:
            for code, value in enumerate(values):
                # A spreadsheet turns the message "42" into a number, but not a whole column.
                if column.kind != "string" or isinstance(value, bytes | tuple):
                    reason = "Text needs strings. Decode bytes, and give counts to Multinomial()."
                    table.refuse_cell(int(np.argmax(codes == code)), 0, value, reason)
            values = list(map(str, values))
        return cls(values, codes)

    def by_row(self, counts: Any) -> Any:
        """From a CSR matrix with a row for each text, one with a row for each row."""
        if np.array_equal(self.of_row, np.arange(len(self.texts))):
            return counts
        starts = np.append(counts.indptr, counts.indptr[-1])  # an empty last row, for -1
        shape = (len(self.texts) + 1, counts.shape[1])
        return sparse.csr_array((counts.data, counts.indices, starts), shape)[self.of_row]


class Tokens(NamedTuple):
    """Text i is `words[code] for code in codes[starts[i]:starts[i + 1]]`."""

    starts: Ints
    codes: Ints
    words: Any  # a Polars Series

    @classmethod
    def from_lists(cls, lists: Any) -> "Tokens":
        import polars as pl

        arrow = lists.to_arrow()
        coded = arrow.flatten().dictionary_encode()
        starts = arrow.offsets.to_numpy()
        return cls(starts - starts[0], coded.indices.to_numpy(), pl.Series(coded.dictionary))

    def expand(self, inner: "Tokens") -> "Tokens":
        """With each of `words` replaced by its own tokens, which are those of `inner`."""
        return Tokens(*expand(self.starts, self.codes, inner.starts, inner.codes), inner.words)

    def keep(self, kept: Bools) -> "Tokens":
        """Only the tokens where `kept` holds."""
        before = np.concatenate([[0], np.cumsum(kept)])
        return Tokens(before[self.starts], self.codes[kept], self.words)

    def ngrams(self, separator: str) -> Iterator["Tokens"]:
        """The runs of 1, 2, 3, ... tokens. Only the distinct ones are ever spelt out."""
        yield self
        grams, first, size = self, np.arange(len(self.codes)), len(self.words)
        room = np.repeat(self.starts[1:], np.diff(self.starts)) - first
        for n in range(1, int(room.max(initial=0))):
            fits = room[first] > n
            grams, first = grams.keep(fits), first[fits]
            codes, pairs = pd.factorize(grams.codes.astype(np.int64) * size + self.codes[first + n])
            words = grams.words.gather(pairs // size) + separator + self.words.gather(pairs % size)
            grams = Tokens(grams.starts, codes.astype(np.int32), words)
            yield grams


@dataclass(frozen=True)
class Tokeniser:
    """How texts become counts. The fields are the arguments of `Text`."""

    unit: str
    ngrams: tuple[int, int]
    lowercase: bool
    stop_words: Sequence[str]
    tokenizer: str | Callable[[str], Sequence[str]] | None

    def count(self, texts: list[str]) -> tuple[Any, Any]:
        """A (texts, words) CSR matrix of counts, and its words as a Polars Series."""
        import polars as pl

        parts = [(first, _tally(grams), grams.words) for first, grams in self._grams(texts)]
        if len(parts) == 1 and parts[0][1].shape[0] == len(texts):
            return parts[0][1:]
        if not parts:
            return sparse.csr_array((len(texts), 0)), pl.Series([], dtype=pl.String)
        coded = pl.concat([words for *_, words in parts]).rechunk().to_arrow().dictionary_encode()
        codes, cells = coded.indices.to_numpy(), []
        for first, counts, words in parts:
            rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
            cells.append((counts.data, rows + first, codes[counts.indices]))
            codes = codes[len(words) :]
        values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        shape = (len(texts), len(coded.dictionary))
        return sparse.csr_array((values, (rows, columns)), shape), pl.Series(coded.dictionary)

    def _grams(self, texts: list[str]) -> Iterator[tuple[int, Tokens]]:
        """The n-grams of one length in a batch of texts, with the position of its first text."""
        import polars as pl

        try:
            series = pl.Series(pa.array(texts, pa.large_string()))
        except UnicodeEncodeError as error:
            raise ValueError(
                f"The text {show(error.object)} is not valid Unicode. Read its file again with "
                "the right encoding."
            ) from None
        shortest, longest = self.ngrams
        cost = longest * (1 if self.unit == "word" else 4)
        batch = np.cumsum(series.str.len_bytes().to_numpy(), dtype=np.int64) * cost // _BATCH
        firsts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
        for first, last in pairwise([*firsts, len(texts)]):
            lengths = self._tokens(series[first:last]).ngrams(self.separator)
            for grams in islice(lengths, shortest - 1, longest):
                yield first, grams

    @property
    def separator(self) -> str:
        return " " if self.unit == "word" else ""

    def _cleaned(self) -> Any:
        import polars as pl

        text = pl.first().str.normalize("NFC")
        return text.str.to_lowercase() if self.lowercase else text

    def _tokens(self, texts: Any) -> Tokens:
        if self.unit == "char":
            characters = self._cleaned().str.replace_all(r"\s\s+|[\s&&[^ ]]", " ").str.split("")
            return Tokens.from_lists(_apply(texts, characters))
        if self.tokenizer is None:
            # Most pieces between spaces repeat, so the costly steps see each of them only once.
            pieces = Tokens.from_lists(texts.str.split(" "))
            words = _apply(pieces.words, self._cleaned().str.extract_all(_WORD))
            tokens = pieces.expand(Tokens.from_lists(words))
        elif isinstance(self.tokenizer, str):
            words = _apply(texts, self._cleaned().str.extract_all(self.tokenizer))
            tokens = Tokens.from_lists(words)
        else:
            tokens = Tokens.from_lists(_call(self.tokenizer, _apply(texts, self._cleaned())))
        if not self.stop_words and self.tokenizer is None:
            return tokens
        stopped = tokens.words.is_in(["", *self.stop_words])
        return tokens.keep(~stopped.to_numpy()[tokens.codes])


def _tally(tokens: Tokens) -> Any:
    starts, indices, counts = tally(tokens.starts, for_kernels(tokens.codes), len(tokens.words))
    return sparse.csr_array((counts, indices, starts), (len(starts) - 1, len(tokens.words)))


def _apply(series: Any, expression: Any) -> Any:
    """The streaming engine spreads one long column over the cores."""
    engine = "streaming" if len(series) > 2000 else "in-memory"
    return series.to_frame().lazy().select(expression).collect(engine=engine).to_series().rechunk()


def _call(tokenizer: Callable[[str], Sequence[str]], texts: Any) -> Any:
    import polars as pl

    lists = []
    for text in texts.to_list():
        result = tokenizer(text)
        words = list(result) if np.iterable(result) and not isinstance(result, str) else [None]
        if not all(isinstance(word, str) for word in words):
            raise ValueError(
                f"The tokenizer must return a list of strings, but for {show(text)} it returns "
                f"{show(result)}."
            )
        lists.append(words)
    return pl.Series(pa.array(lists, pa.large_list(pa.large_string())))

"""A column of raw strings as counts of words or characters.

Arrow and `regex` do the scanning. Polars would hang in a forked process.
"""

import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesnb.arrays import Bools, Ints
from bayesnb.data.cells import for_kernels
from bayesnb.data.errors import show
from bayesnb.data.levels import starts_of
from bayesnb.data.patterns import compile_findall
from bayesnb.data.table import Table
from bayesnb.data.unicode import normalise_text
from bayesnb.deferred import pa, pc, pd
from bayesnb.kernels.tokens import expand, tally

#: These scripts put no spaces between words, so each of their characters stands alone.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_CHARACTER = rf"[[{_UNSPACED}]&&\w]\p{{M}}*"
_EMOJI = r"\p{Extended_Pictographic}"

#: These are written right up against words of other scripts, as in iPhoneケース and TV에서.
_KATAKANA, _HANGUL = r"[\w&&[\p{Katakana}ー]]", r"[\w&&\p{Hangul}]"


def _run_without(scripts: str) -> str:
    """A pattern for a run of word characters of any other script."""
    return rf"[\w--[\p{{M}}\p{{Cf}}{scripts}]][\w--[{scripts}]]*"


_WORD = f"{_UNSPACED_CHARACTER}|{_run_without(_UNSPACED)}|{_EMOJI}"
_WORD_OF_ONE_SCRIPT = (
    rf"{_UNSPACED_CHARACTER}|\d*{_HANGUL}[{_HANGUL}\d\p{{M}}]*"
    rf"|{_KATAKANA}[{_KATAKANA}\p{{M}}]*"
    f"|{_run_without(_UNSPACED + _KATAKANA + _HANGUL)}|{_EMOJI}"
)

#: A tokenizer that keeps each punctuation mark and symbol as a word.
WORDS_AND_MARKS = rf"[\w--[{_UNSPACED}]]+|\S"

#: In Arrow's syntax: common pieces that are one lower-case word under both patterns.
_PLAIN_WORD = "^(?:[0-9a-zß-öø-ÿά-ώа-џא-תء-ي]+|[0-9ㄱ-ㅣ가-힣]+)$"

#: In Arrow's syntax: any white space but a single ordinary space.
_IRREGULAR_SPACE = r"[\t-\r\x85\pZ]{2,}|[^ \P{Z}]|[\t-\r\x85]"

#: A piece with a letter in it, where three characters of an unspaced script make one word.
_ROUGH_WORD = rf"[{_UNSPACED}\p{{Katakana}}]{{1,3}}|\p{{L}}[^\s{_UNSPACED}]*"

_PUNCTUATION = string.punctuation.replace("_", "").encode()
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))

#: Characters tokenised at a time, which bounds the memory that their tokens take.
_BATCH = 2**24


def mean_words(values: list[Any]) -> float:
    """Roughly how many words the values have, to tell prose from codes. Numbers have none."""
    sample = values[:: 1 + len(values) // 200]
    texts = [value[:100] for value in sample if isinstance(value, str)]
    if all(text.isascii() and " " not in text for text in texts):  # avoids compiling a pattern
        return float(any(character.isalpha() for text in texts for character in text))
    return float(np.mean([len(words) for words in map(compile_findall(_ROUGH_WORD), texts)]))


def joins_scripts(word: str) -> bool:
    """Whether this is one word without `normalize`, and several with it."""
    if word.isascii():
        return False
    return (
        compile_findall(_WORD)(word) == [word]
        and len(compile_findall(_WORD_OF_ONE_SCRIPT)(word)) > 1
    )


def refuse_texts(table: Table, family: str) -> None:
    """Point to `Text` when a family of counts is given strings."""
    if table.is_numeric():
        return
    reason = (
        f"{family} needs numbers. For raw text use NaiveBayes(Text()), which counts the words "
        "itself; for levels use Categorical(); or mark the value as missing."
    )
    for j in range(len(table.names)):
        column = table.column(j)
        table.require_parsed(j, column, column.numbers(), reason)


class Documents(NamedTuple):
    """The distinct texts of a column, and each row's position among them, or -1 if missing."""

    texts: list[str]
    of_row: Ints

    @classmethod
    def read(cls, table: Table) -> Documents:
        column = table.column(0)
        codes, values = column.coded()
        n_values = len(values)
        if len(codes) < n_values or not np.bincount(codes[codes >= 0], minlength=n_values).all():
            # Drop the values that no row uses. With -1 appended, missing always sorts first.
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

    def by_row(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Expand (distinct texts, words) counts to (rows, words)."""
        if np.array_equal(self.of_row, np.arange(len(self.texts))):
            return counts
        starts = np.append(counts.indptr, counts.indptr[-1])  # an empty last row, for -1
        shape = (len(self.texts) + 1, counts.shape[1])
        return sparse.csr_array((counts.data, counts.indices, starts), shape)[self.of_row]


class Tokens(NamedTuple):
    """Text i is `words[code] for code in codes[starts[i]:starts[i + 1]]`."""

    starts: Ints
    codes: Ints
    words: "pa.Array"  # noqa: UP037  # NamedTuple would evaluate it, and so import Arrow

    @classmethod
    def encode(cls, starts: Ints, tokens: pa.Array) -> Tokens:
        coded = tokens.dictionary_encode()
        return cls(starts.astype(np.int64), coded.indices.to_numpy(), coded.dictionary)

    @classmethod
    def from_lists(cls, lists: pa.ListArray) -> Tokens:
        starts = lists.offsets.to_numpy()
        return cls.encode(starts - starts[0], lists.flatten())

    @classmethod
    def find(cls, findall: Callable[[str], list[str]], texts: Iterable[str]) -> Tokens:
        """The words that a function finds in each text."""
        lists = list(map(findall, texts))
        return cls.encode(starts_of(lists), as_strings(list(chain.from_iterable(lists))))

    @classmethod
    def characters(cls, texts: pa.Array) -> Tokens:
        """The characters of each string of an Arrow array."""
        starts = np.append(0, pc.utf8_length(texts).to_numpy().cumsum())
        points = np.frombuffer("".join(texts.to_pylist()).encode("utf-32-le"), "<u4")
        codes, distinct = pd.factorize(points)
        return cls(starts, codes.astype(np.int32), as_strings(list(map(chr, distinct.tolist()))))

    def expand(self, inner: Tokens) -> Tokens:
        """With each of `words` replaced by its own tokens, which are those of `inner`."""
        starts, codes = expand(
            self.starts, for_kernels(self.codes), inner.starts, for_kernels(inner.codes)
        )
        return Tokens(starts, codes, inner.words)

    def keep(self, kept: Bools) -> Tokens:
        """Only the tokens where `kept` holds."""
        before = np.concatenate([[0], np.cumsum(kept)])
        return Tokens(before[self.starts], self.codes[kept], self.words)

    def ngrams(self, separator: str) -> Iterator[Tokens]:
        """The n-grams for n = 1, 2, 3, ... Strings are built only for the distinct ones."""
        yield self
        grams, n_words = self, len(self.words)
        first = np.arange(len(self.codes))  # the position of each n-gram's first token
        to_end = np.repeat(self.starts[1:], np.diff(self.starts)) - first
        for n in range(1, int(to_end.max(initial=0))):
            fits = to_end[first] > n
            grams, first = grams.keep(fits), first[fits]
            # Each n-gram and the token after it, as one number.
            codes, pairs = pd.factorize(
                grams.codes.astype(np.int64) * n_words + self.codes[first + n]
            )
            heads, tails = grams.words.take(pairs // n_words), self.words.take(pairs % n_words)
            joiner = pa.scalar(separator, pa.large_string())
            words = pc.binary_join_element_wise(heads, tails, joiner)
            grams = Tokens(grams.starts, codes.astype(np.int32), words)
            yield grams

    def counts(self) -> sparse.csr_array:
        """The (texts, words) CSR matrix."""
        starts, indices, counts = tally(self.starts, for_kernels(self.codes), len(self.words))
        return sparse.csr_array((counts, indices, starts), (len(starts) - 1, len(self.words)))


@dataclass(frozen=True)
class Tokeniser:
    """How texts become counts. The fields are the arguments of `Text`."""

    unit: str
    ngrams: tuple[int, int]
    lowercase: bool
    normalize: bool
    stop_words: Sequence[str]
    tokenizer: str | Callable[[str], Sequence[str]] | None

    @property
    def separator(self) -> str:
        return " " if self.unit == "word" else ""

    @property
    def _may_repeat(self) -> bool:
        """Whether two n-grams can have one spelling, because words may hold spaces."""
        return self.ngrams[1] > 1 and self.tokenizer not in (None, WORDS_AND_MARKS)

    def count(self, texts: list[str]) -> tuple[sparse.csr_array, pa.Array]:
        """A (texts, words) CSR matrix of counts, and its words as an Arrow array."""
        batches = [self._count_batch(batch) for batch in self._batches(texts)]
        if not batches:
            return sparse.csr_array((0, 0)), as_strings([])
        if len(batches) == 1 and not self._may_repeat:
            return batches[0]
        # Each batch numbers its own words, so recode them into one vocabulary.
        coded = pa.concat_arrays([words for _, words in batches]).dictionary_encode()
        codes, parts = coded.indices.to_numpy(), []
        for counts, words in batches:
            shape = (counts.shape[0], len(coded.dictionary))
            cells = (counts.data, codes[counts.indices], counts.indptr)
            parts.append(sparse.csr_array(cells, shape))
            codes = codes[len(words) :]
        counts = sparse.vstack(parts, format="csr")
        if self._may_repeat:
            counts.sum_duplicates()
        return counts, coded.dictionary

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        cost = self.ngrams[1] * (1 if self.unit == "word" else 4)
        batch = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum() * cost // _BATCH
        firsts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
        return (texts[first:last] for first, last in pairwise([*firsts, len(texts)]))

    def _count_batch(self, texts: list[str]) -> tuple[sparse.csr_array, pa.Array]:
        """The n-grams of each length side by side, which needs no sorting or hashing."""
        tokens = self._tokens(texts)
        if self.stop_words or self.tokenizer is not None:
            stopped = pc.is_in(tokens.words, as_strings(["", *self.stop_words]))
            tokens = tokens.keep(~np.asarray(stopped)[tokens.codes])
        shortest, longest = self.ngrams
        by_length = islice(tokens.ngrams(self.separator), shortest - 1, longest)
        parts = [(grams.counts(), grams.words) for grams in by_length]
        if not parts:
            return sparse.csr_array((len(texts), 0), dtype=tokens.counts().dtype), as_strings([])
        if len(parts) == 1:
            return parts[0]
        counts, words = zip(*parts, strict=True)
        return sparse.hstack(counts, format="csr"), pa.concat_arrays(words)

    def _tokens(self, texts: list[str]) -> Tokens:
        if self.unit == "word" and self.tokenizer is None:
            # Most pieces between spaces repeat, so the costly steps see each of them only once.
            spaced = self._blank_punctuation(as_strings(texts))
            pieces = Tokens.from_lists(pc.ascii_split_whitespace(spaced))
            return pieces.expand(self._words(pieces.words))
        texts = self._normalised(texts)
        if self.unit == "char":
            cased = as_strings(self._apply_lowercase(texts))
            return Tokens.characters(pc.replace_substring_regex(cased, _IRREGULAR_SPACE, " "))
        if callable(self.tokenizer):
            return Tokens.find(
                partial(_call_tokenizer, self.tokenizer), self._apply_lowercase(texts)
            )
        if self.tokenizer == WORDS_AND_MARKS:  # no match spans a space, so see each piece once
            pieces = Tokens.from_lists(pc.ascii_split_whitespace(as_strings(texts)))
            distinct = self._apply_lowercase(pieces.words.to_pylist())
            return pieces.expand(Tokens.find(compile_findall(WORDS_AND_MARKS), distinct))
        return Tokens.find(compile_findall(self.tokenizer), self._apply_lowercase(texts))

    def _blank_punctuation(self, texts: pa.Array) -> pa.Array:
        """Replace ASCII punctuation by spaces, byte by byte, which is safe in UTF-8."""
        _, offsets, data = (pc.ascii_lower(texts) if self.lowercase else texts).buffers()
        spaced = pa.py_buffer(data.to_pybytes().translate(_TO_SPACES))
        return pa.LargeStringArray.from_buffers(len(texts), offsets, spaced)

    def _words(self, pieces: pa.Array) -> Tokens:
        """The words of each piece. Arrow quickly finds the many that are one plain word."""
        plain = np.asarray(pc.match_substring_regex(pieces, _PLAIN_WORD))
        findall = compile_findall(_WORD_OF_ONE_SCRIPT if self.normalize else _WORD)
        others = self._normalised(pieces.filter(~plain).to_pylist())
        rest, words = Tokens.find(findall, self._apply_lowercase(others)), pieces.filter(plain)
        # The plain pieces are the first words, and the words of the others follow if they are new.
        n_plain, known = len(words), np.full(len(rest.words) + 1, -1, np.int32)
        known[pc.index_in(words, rest.words).fill_null(-1).to_numpy()] = np.arange(n_plain)
        is_new = known[:-1] < 0
        known[:-1][is_new] = n_plain + np.arange(is_new.sum())
        starts = np.concatenate([np.arange(n_plain), n_plain + rest.starts])
        codes = np.concatenate([np.arange(n_plain, dtype=np.int32), known[rest.codes]])
        found = Tokens(starts, codes, pa.concat_arrays([words, rest.words.filter(is_new)]))
        place = np.where(plain, plain.cumsum(), n_plain + (~plain).cumsum()).astype(np.int32) - 1
        return Tokens(np.arange(len(pieces) + 1), place, pieces).expand(found)

    def _normalised(self, texts: list[str]) -> list[str]:
        return [normalise_text(text, self.normalize) for text in texts]

    def _apply_lowercase(self, texts: list[str]) -> list[str]:
        return list(map(str.lower, texts)) if self.lowercase else texts


def as_strings(strings: Sequence[str]) -> pa.Array:
    """The strings as an Arrow array."""
    try:
        return pa.array(strings, pa.large_string())
    except UnicodeEncodeError as error:
        raise ValueError(
            f"The text {show(error.object)} is not valid Unicode. Read its file again with the "
            "right encoding."
        ) from None


def sorted_order(words: pa.Array) -> Ints:
    """The order that sorts them. Arrow is far quicker once their first eight bytes are in order."""
    _, offsets, data = words.buffers()
    starts = np.frombuffer(offsets, np.int64)[words.offset : words.offset + len(words)]
    padded = np.append(np.frombuffer(data or b"", np.uint8), np.zeros(8, np.uint8))
    beginnings = np.ndarray(len(padded) - 7, ">u8", padded, strides=1)[starts]
    rough = beginnings.astype(np.uint64).argsort()
    return np.asarray(rough[pc.array_sort_indices(words.take(rough)).to_numpy()])


def _call_tokenizer(tokenizer: Callable[[str], Sequence[str]], text: str) -> list[str]:
    result = tokenizer(text)
    if np.iterable(result) and not isinstance(result, str):
        words = list(result)
        if all(isinstance(word, str) for word in words):
            return words
    raise ValueError(
        f"The tokenizer must return a list of strings, but for {show(text)} it returns "
        f"{show(result)}."
    )

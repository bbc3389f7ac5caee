"""The records of the current file format, and the classes that they become.

This table is the format. To rename a class or an attribute, change it here and keep the record's
name and fields. To change a record, add a step to `migrations.py`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from bayesnb.blocks.block import Block
from bayesnb.blocks.chains import Chains
from bayesnb.blocks.posterior import ConjugatePosterior, PointPosterior
from bayesnb.blocks.summed_out import SummedOutPosterior
from bayesnb.conjugates import (
    BetaArray,
    Conjugate,
    DirichletArray,
    GammaArray,
    NormalInverseGammaArray,
)
from bayesnb.data.levels import Levels
from bayesnb.families.base import Family
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.binned import BinCounts, Binned
from bayesnb.families.categorical import Categorical
from bayesnb.families.complement import Complement
from bayesnb.families.custom import Custom, Rows
from bayesnb.families.exponential import Exponential
from bayesnb.families.gaussian import Gaussian
from bayesnb.families.lognormal import LogNormal
from bayesnb.families.moments import Moments
from bayesnb.families.multinomial import Counts, Multinomial
from bayesnb.families.multivariate_gaussian import MultivariateGaussian
from bayesnb.families.nonparametric import Nonparametric, TreeCounts
from bayesnb.families.normal_scores import NormalScores, ScoreScatter
from bayesnb.families.poisson import Events, Poisson
from bayesnb.families.polya_tree import PolyaTreeArray
from bayesnb.families.scatter import Scatter
from bayesnb.families.score_maps import LevelMap, NumberMap
from bayesnb.families.statistics import LevelCounts, Statistics, Totals
from bayesnb.families.tally import Tally
from bayesnb.families.text import Text
from bayesnb.families.wishart import NormalInverseWishartArray, SharedNormalInverseWishartArray
from bayesnb.families.words import WordCounts
from bayesnb.files.reading import ColumnReading, Reading
from bayesnb.inference.custom_program import CustomProgram
from bayesnb.inference.family_program import FamilyProgram
from bayesnb.inference.posterior import SampledPosterior
from bayesnb.inference.solution import Solution
from bayesnb.model.class_prior import ClassPrior
from bayesnb.model.conditional import ChildBlock
from bayesnb.model.edges import ByStratum, Edge, Parents
from bayesnb.model.fitted import Fitted, Settings
from bayesnb.model.partly_labelled import Climb, PartlyLabelled
from bayesnb.model.plan import Group, Plan
from bayesnb.model.set_scores import SetScores
from bayesnb.model.stack import Stack
from bayesnb.model.training import Training
from bayesnb.priors import (
    Beta,
    ConjugatePrior,
    Dirichlet,
    Gamma,
    NormalInverseGamma,
    NormalInverseWishart,
)


class Record(NamedTuple):
    """`attributes` maps each field in the file to the argument and attribute that it is."""

    name: str
    kind: type
    attributes: dict[str, str]


def _record(name: str, kind: type, same: str, **renamed: str) -> Record:
    """`same` lists the fields that the class calls as the file does."""
    return Record(name, kind, {field: field for field in same.split()} | renamed)


_TEXT_OPTIONS = "event unit ngrams min_count vocabulary stop_words lowercase normalize tokenizer"
_SETTINGS = "method class_prior engine sampler exponent n_threads seed repeats keeps_margins"
_STACK = "names members weights exponent powers losses set_scores notes later_prior"
_MODEL = "training settings class_prior blocks left_out set_scores"
_SUMMED_OUT = "family statistics prior method completions n_chains seed"
_WISHARTS = "mu kappa nu scale pooling pooled_rows"
_READING = "names target has_header encoding separator missing not_missing percent columns"

RECORDS = (
    # The model.
    _record("Model", Fitted, _MODEL),
    _record("PartlyLabelledModel", PartlyLabelled, f"{_MODEL} climb"),
    _record("Climb", Climb, "rows weight objective maxima losses"),
    _record("Stack", Stack, _STACK),
    _record("Training", Training, "plan classes class_counts statistics by_stratum"),
    _record("Plan", Plan, "names named dates groups left_out gaps reasons reading edges durations"),
    _record("Group", Group, "family columns"),
    _record("Edge", Edge, "child parent cuts"),
    _record("ByStratum", ByStratum, "strata statistics rows"),
    _record("Parents", Parents, "by_child cuts"),
    _record("Reading", Reading, _READING),
    _record("ColumnReading", ColumnReading, "format unit latest_year size"),
    _record("Settings", Settings, _SETTINGS),
    _record("ClassPrior", ClassPrior, "counts method concentration fixed completions"),
    _record("SetScores", SetScores, "labels weights scores counts log_prior"),
    # Blocks.
    _record("Block", Block, "columns posterior method exponents exponent_errors"),
    _record("ChildBlock", ChildBlock, "columns posterior method exponents exponent_errors"),
    _record("ConjugatePosterior", ConjugatePosterior, "family statistics prior is_learned"),
    _record("PointPosterior", PointPosterior, "family statistics", parameters="values"),
    _record("SampledPosterior", SampledPosterior, "family statistics solution positions"),
    _record("SummedOutPosterior", SummedOutPosterior, _SUMMED_OUT),
    _record("Solution", Solution, "program sampler seed modes", chains="sampled"),
    _record("Chains", Chains, "values stats"),
    _record("FamilyProgram", FamilyProgram, "family statistics columns classes prior"),
    _record("CustomProgram", CustomProgram, "family statistics columns classes"),
    # Families.
    _record("Bernoulli", Bernoulli, "prior alpha binarize missing"),
    _record("Binned", Binned, "prior alpha bins missing"),
    _record("Categorical", Categorical, "prior alpha levels missing"),
    _record("Complement", Complement, "prior alpha norm missing"),
    _record("Custom", Custom, "function missing"),
    _record("Exponential", Exponential, "prior missing"),
    _record("Gaussian", Gaussian, "prior ddof missing"),
    _record("LogNormal", LogNormal, "prior missing"),
    _record("Multinomial", Multinomial, "prior alpha missing"),
    _record("MultivariateGaussian", MultivariateGaussian, "prior covariance missing"),
    _record("Nonparametric", Nonparametric, "prior cuts levels others missing"),
    _record("NormalScores", NormalScores, "prior covariance maps missing"),
    _record("LevelMap", LevelMap, "column levels share is_summed_out"),
    _record("NumberMap", NumberMap, "column knots scores marks_gaps is_summed_out"),
    _record("Poisson", Poisson, "prior missing"),
    _record("Text", Text, f"prior alpha {_TEXT_OPTIONS} length part max_words missing"),
    # Their statistics.
    _record("BinCounts", BinCounts, "counts levels cuts bins tallies"),
    _record("Counts", Counts, "counts rows"),
    _record("Events", Events, "n total log_factorials"),
    _record("LevelCounts", LevelCounts, "counts levels"),
    _record("Levels", Levels, "by_column"),
    _record("Moments", Moments, "n mean squares"),
    _record("Rows", Rows, "x labels weights row_numbers levels n_classes"),
    _record("Scatter", Scatter, "n mean spread squares"),
    _record("ScoreScatter", ScoreScatter, "n mean spread squares names sources"),
    _record("Tally", Tally, "values labels weights"),
    _record("Totals", Totals, "n total"),
    _record("TreeCounts", TreeCounts, "counts levels sums cuts"),
    _record("WordCounts", WordCounts, "counts levels rows max_words"),
    # Priors as stated, and over classes and entries.
    _record("Beta", Beta, "alpha beta"),
    _record("Dirichlet", Dirichlet, "alpha"),
    _record("Gamma", Gamma, "alpha beta"),
    _record("NormalInverseGamma", NormalInverseGamma, "mu kappa alpha beta"),
    _record("NormalInverseWishart", NormalInverseWishart, "mu kappa nu scale"),
    _record("Betas", BetaArray, "alpha beta"),
    _record("Dirichlets", DirichletArray, "alpha starts"),
    _record("Gammas", GammaArray, "alpha beta"),
    _record("NormalInverseGammas", NormalInverseGammaArray, "mu kappa alpha beta"),
    _record("NormalInverseWisharts", NormalInverseWishartArray, _WISHARTS),
    _record("SharedNormalInverseWisharts", SharedNormalInverseWishartArray, _WISHARTS),
    _record("PolyaTrees", PolyaTreeArray, "alpha beta starts"),
)

_BY_NAME = {record.name: record for record in RECORDS}
_BY_KIND = {record.kind: record for record in RECORDS}

#: A user's own subclass of these is stored under its own name, with its dataclass fields.
_EXTENSIBLE = (Family, Statistics, Conjugate, ConjugatePrior)


def _of_extension(kind: type) -> Record:
    return Record(kind.__name__, kind, {f.name: f.name for f in fields(kind) if f.init})


def record_of(value: Any) -> Record | None:
    """How to store a value, if it is stored as a record."""
    if (record := _BY_KIND.get(type(value))) is None and isinstance(value, _EXTENSIBLE):
        return _of_extension(type(value))
    return record


def _subclasses(kinds: Sequence[type]) -> Iterator[type]:
    for kind in kinds:
        yield from _subclasses(kind.__subclasses__())
        yield kind


def record_named(name: str) -> Record:
    """Only classes that the program has already defined are found: a file imports nothing."""
    if name in _BY_NAME:
        return _BY_NAME[name]
    if extensions := [kind for kind in _subclasses(_EXTENSIBLE) if kind.__name__ == name]:
        return _of_extension(extensions[-1])  # the latest, if a notebook defined it again
    raise ValueError(f"it holds a {name!r}, which is no family or part that is known here")

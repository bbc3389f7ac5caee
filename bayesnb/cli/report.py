"""`compare --report`: one page that needs no other file, no script and no network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import resources
from string import Template
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

import bayesnb as bnb
from bayesnb.analysis.selection import CLASS_PROBABILITY
from bayesnb.cli.report_parts import figures, folded, image, paragraph, table, text
from bayesnb.cli.training_file import TrainingFile
from bayesnb.data.atomic import replacing
from bayesnb.deferred import mpl
from bayesnb.estimators.estimator import Estimator
from bayesnb.explain.explanation import largest
from bayesnb.model import prior_names
from bayesnb.plots import style
from bayesnb.plots.fits import drawable
from bayesnb.printing.amounts import bin_in_words
from bayesnb.printing.words import count, cut_short, listed
from bayesnb.studies.comparison import Comparison
from bayesnb.studies.tables import priors_section
from bayesnb.uncertainty.ranking import rarest

_MAX_RANKED, _MAX_STEPS, _MAX_PANELS, _MAX_CLASSES = 10, 8, 6, 5

_GUIDES = {
    "The classes": "What is to be predicted, and how often each answer occurs.",
    "The columns that matter": (
        "Each column is judged on its own, by the bits of information that it gives about the "
        "class: one bit settles a choice between two equally common classes. Beside that is the "
        "probability that the column differs between the classes at all."
    ),
    "A worked prediction": (
        "Naive Bayes starts from how common the classes are. Each value in the row then multiplies "
        "the odds of the class in which it is more usual."
    ),
    "The methods compared": (
        "Every score is on rows that the fit did not see. A model is of use if it beats the "
        "majority row."
    ),
    "Which classes are confused": (
        "Rows are true classes and columns are held-out predictions, so the diagonal is right. "
        "Recall is the share of a class that is found, and precision the share of its predictions "
        "that are right. A rare class may never be the most probable, and yet be found by a lower "
        "threshold, as the next section shows."
    ),
    "Finding the rarest class": (
        "Each curve follows the threshold at which a row is flagged. ROC is best near the top "
        "left, and precision against recall near the top right. In the cost curve, a model helps "
        "where it lies below the grey line. The curves pool the folds, which the table averages."
    ),
    "How far to trust the probabilities": (
        "On the diagonal, predictions made with 80% confidence are right 80% of the time. Points "
        "below it are overconfident, as correlated columns make them, and ECE is their average "
        "distance from it. A point with a long bar rests on few rows. The second figure is for the "
        "rarest class alone."
    ),
    "Whether more rows would help": (
        "The same scores with fewer training rows. A curve that is still moving on the right says "
        "that more rows would help."
    ),
    "Diagnostics": "Where the naive model and the data disagree, and what to try about it.",
    "Parameter intervals": (
        "Each bar holds its parameter with 90% posterior probability. Where the MLE and the MAP "
        "lie apart the prior is at work, and where the classes lie apart the column is informative."
    ),
    "Priors": (
        "Each column has a distribution within each class. Its prior is what is believed about "
        "that distribution before the rows are counted."
    ),
}


def write_report(
    data: TrainingFile, X: pd.DataFrame, y: pd.Series, comparison: Comparison, progress: bool
) -> None:
    mpl.use("Agg")
    # Intervals need the posterior, whichever method predicts.
    model = clone(data.model).set_params(method="posterior", calibrate=False).fit(X, y)
    page = _Page(data, X, y, comparison, model, progress)
    # One for each of _GUIDES, in order. Called later, so that a failure costs only its section.
    parts = [
        page.classes,
        page.columns,
        page.worked_prediction,
        page.scores,
        page.confusion,
        page.finding,
        page.reliability,
        page.learning,
        page.diagnostics,
        page.intervals,
        page.priors,
    ]
    template = Template(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    html = template.substitute(
        title=text(f"Predicting {data.target} in {data.file.path.name}"),
        subtitle=text(
            f"{count(len(X), 'row')} and {count(X.shape[1], 'column')} besides the label."
        ),
        verdict=text(comparison.verdict),
        sections="\n".join(map(_section, _GUIDES.items(), parts, strict=True)),
        footer=text(f"Made by bayesnb {bnb.__version__} with seed {data.args.seed}."),
    )
    with replacing(data.args.report) as file:
        file.write(html.encode("utf-8", "replace"))


def _section(heading: tuple[str, str], make: Callable[[], str]) -> str:
    title, guide = heading
    try:
        body = make()
    except ValueError as refusal:  # such as intervals for a model that is not generative
        body = paragraph(f"Not available. {refusal}")
    return f'<section><h2>{title}</h2><p class="guide">{guide}</p>\n{body}</section>'


@dataclass(frozen=True)
class _Page:
    """The body of each section. `model` is the posterior on all rows."""

    data: TrainingFile
    X: pd.DataFrame
    y: pd.Series
    comparison: Comparison
    model: Estimator
    progress: bool

    @cached_property
    def method(self) -> str:
        """The row of the comparison that the options describe."""
        args, predictions = self.data.args, self.comparison.predictions
        wanted = "calibrated" if args.calibrate else args.method
        return wanted if wanted in predictions else list(predictions)[-1]

    @cached_property
    def curves(self) -> dict[str, Any]:
        names = "mle", self.method, "calibrated", "stacked"
        return {name: p for name, p in self.comparison.predictions.items() if name in names}

    @cached_property
    def rarest_class(self) -> Any:
        return self.model.classes_[rarest(self.model.class_count_)]

    @cached_property
    def largest_classes(self) -> Any:
        """As many as one picture can tell apart."""
        order = np.argsort(-self.model.class_count_, kind="stable")
        return self.model.classes_[np.sort(order[:_MAX_CLASSES])]

    def _which_classes(self) -> str:
        is_cut = len(self.model.classes_) > _MAX_CLASSES
        return f" Only the {_MAX_CLASSES} largest classes are drawn." if is_cut else ""

    def classes(self) -> str:
        counts = pd.Series(self.model.class_count_, self.model.classes_)
        counts = counts.sort_values(ascending=False, kind="stable")
        rows = [(label, f"{n:,.0f}", f"{n / counts.sum():.1%}") for label, n in counts.items()]
        return table(["Class", "Rows", "Share"], rows, 1, counts)

    def columns(self) -> str:
        model, ranked = self.model, self.model.feature_relevance(words=False)
        body = _ranking(ranked, "Column")
        left_out = [f"{name} is {why}." for name, why in model.fitted_.left_out.items()]
        body += paragraph(" ".join(left_out[:3] + cut_short(len(left_out) - 3, ".")))
        if any(block.layout.words for block in model.fitted_.blocks):
            words = model.feature_relevance(words=True).drop(ranked.index, errors="ignore")
            usual = model.parameter_table("p").filter(words.index[:_MAX_RANKED]).idxmax()
            body += _ranking(words, "Word", usual)
        names = set(drawable(model.fitted_, model.read_table(self.X)))
        density = partial(bnb.plots.densities, model, self.X, self.y, classes=self.largest_classes)
        best = [name for name in ranked.index if name in names][:_MAX_PANELS]
        if not best:
            return body
        key = "Shading shows the rows of each class, and lines or marks the model's fit to them."
        pictures = figures({f"{name} by class": partial(density, name) for name in best}, 3.2)
        return body + paragraph(key + self._which_classes()) + pictures

    def worked_prediction(self) -> str:
        label, model, method = self.rarest_class, clone(self.data.model), self.method
        if method == "posterior" and "calibrated" in self.comparison.predictions:
            # The plain posterior counts the evidence of correlated columns twice.
            method, model = "calibrated", model.set_params(calibrate=True)
        own = self.comparison.predictions[method][label][self.y == label].sort_values().index
        row = [own[len(own) // 2]]
        unseen = row if len(own) > 1 else []  # a class needs a row
        model.fit(self.X.drop(unseen), self.y.drop(unseen))
        explanation = model.explain(self.X.loc[row], target=label)
        _, rival, probability, _ = next(explanation.predictions.itertuples(index=False))
        lead = (
            f"Take a typical row of the rarest class, {label}. The {method} model, fitted on "
            f"{'the other' if unseen else 'all'} rows, gives that class {_percent(probability)}."
        )
        if len(model.classes_) > 2:
            lead += f" The table weighs it against its strongest rival, {rival}, alone."
        return paragraph(lead) + _steps(explanation.evidence(), label, rival)

    def scores(self) -> str:
        # The verdict, the priors and the parameters have places of their own.
        brief = replace(self.comparison.brief(), verdict="")
        no_parameters = self.comparison.parameters.head(0)
        rest = replace(self.comparison, verdict="", priors={}, parameters=no_parameters)
        return brief._repr_html_() + folded("Spreads and paired differences", rest._repr_html_())

    def confusion(self) -> str:
        def matrix(method: str) -> str:
            proba = self.comparison.predictions[method].dropna()
            ax = bnb.plots.confusion(self.y[proba.index], proba.idxmax(axis=1), proba.columns)
            return paragraph(f"Predictions by {method}.") + image(ax, "Confusion matrix")

        if self.method == "stacked" or "stacked" not in self.comparison.predictions:
            return matrix(self.method)
        return matrix("stacked") + folded(f"The same for {self.method}", matrix(self.method))

    def finding(self) -> str:
        plots = bnb.plots.roc, bnb.plots.precision_recall, bnb.plots.cost_curve
        titled = zip(("ROC", "Precision and recall", "Cost"), plots, strict=True)
        return figures({title: partial(plot, self.y, self.curves) for title, plot in titled}, 4.4)

    def reliability(self) -> str:
        plot = partial(bnb.plots.reliability, self.y, self.curves)
        of_rarest = partial(plot, label=self.rarest_class)
        return figures({"Reliability": plot, "In the rarest class": of_rarest}, 4.4)

    def learning(self) -> str:
        args = self.data.args
        curve = bnb.learning_curve(
            self.data.model,
            self.X,
            self.y,
            cv=min(args.cv, 5),
            same_prior=args.same_prior,
            random_state=args.seed,
            progress=self.progress,
        )
        plots = {f"{m} by rows": partial(curve.plot, metric=m) for m in ("accuracy", "log_loss")}
        return figures(plots, 4.0) + "".join(map(paragraph, curve.notes))

    def diagnostics(self) -> str:
        # The remedies must suit the model that the options describe.
        is_same = self.data.args.method == "posterior" and self.data.args.calibrate is False
        asked = self.model if is_same else clone(self.data.model).fit(self.X, self.y)
        return folded("Findings", asked.diagnose(self.X, self.y).with_flags()._repr_html_())

    def intervals(self) -> str:
        """A panel for each of the parameters that best tell the classes apart, on its own scale."""
        model = self.model
        if all(block.posterior.exact for block in model.fitted_.blocks):
            model = model.with_params(method="map")  # the one prior of the comparison's contrast
        summary = model.summary().drop(CLASS_PROBABILITY, level="parameter", errors="ignore")
        summary = summary[summary.index.isin(self.largest_classes, level="label")]
        groups = summary.groupby(level=["parameter", "feature"], sort=False)
        separation = (groups["mean"].std() / groups["sd"].mean()).dropna()
        separation = separation.sort_values(ascending=False, kind="stable")
        # One level or bin stands for its column.
        columns = pd.Index([(p, str(feature).partition("=")[0]) for p, feature in separation.index])
        separation = separation[~columns.duplicated()].head(_MAX_PANELS)
        if separation.empty:
            raise ValueError("No parameter differs between the classes.")

        def panel(parameter: str, feature: Any, ax: Any) -> Any:
            rows = groups.get_group((parameter, feature)).droplevel(["parameter", "feature"])
            bnb.plots.intervals(rows.rename_axis(columns=None), ax=ax)
            ax.set_xlabel(style.plain(f"{parameter} of {bin_in_words(str(feature))}", 52))
            if parameter == "mu" and feature in model.fitted_.plan.calendar_columns:
                style.ticks(ax.xaxis, as_dates=True)
            return ax

        panels = {
            f"{p} of {feature}": partial(panel, p, feature) for p, feature in separation.index
        }
        chosen = (
            f"Of {groups.ngroups:,} parameters, these differ most between classes. All are "
            f"under one prior: {prior_names.label(model.fitted_)}.{self._which_classes()}"
        )
        return paragraph(chosen) + figures(panels, 1.3 + 0.3 * len(self.largest_classes))

    def priors(self) -> str:
        model, by_method = self.model, priors_section(self.comparison.priors)
        rows = [
            (name, family, "") if isinstance(family, str) else _family_and_prior(model, name)
            for name, family in model.features_.items()
        ]
        classes = ("(classes)", "Categorical", model.prior_.class_prior)
        by_column = table(["Column", "Family", "Prior, on all rows"], [classes, *rows], 3)
        return (
            paragraph(f"{by_method.title}:")
            + table(["Method", "Prior"], by_method.rows, 2)
            + folded("Each column's family and prior, as Python spells them", by_column)
        )


def _ranking(relevance: Any, noun: str, usual: Any = None) -> str:
    """The first lines of `feature_relevance`. `usual` has the class that uses each word most."""
    best = relevance.head(_MAX_RANKED)
    header = [noun, *([] if usual is None else ["Most used in"]), "Differs", "Bits"]
    rows = [
        (
            listed(name) if isinstance(name, tuple) else name,
            *([] if usual is None else [usual.get(name, "")]),
            _percent(row["probability"]),
            f"{row['information_gain']:.4f}",
        )
        for name, row in best.iterrows()
    ]
    rest = f"The best {len(best)} of {len(relevance):,}."
    ranking = table(header, rows, len(header) - 2, best["information_gain"])
    return ranking + (paragraph(rest) if len(relevance) > len(best) else "")


def _steps(evidence: Any, label: Any, rival: Any) -> str:
    """The largest weights of evidence, each with the probability that it leads to."""
    weights = largest(evidence, _MAX_STEPS)["weight"]
    names = ["How common the classes are", *weights.index[1:]]
    favoured = [label if weight > 0 else rival if weight < 0 else "" for weight in weights]
    so_far = map(_percent, special.expit(weights.cumsum(skipna=False)))
    rows = list(zip(names, favoured, map(_factor, weights), so_far, strict=True))
    return table(["Step", "Favours", "By", f"{label} so far"], rows, 2)


def _percent(p: float) -> str:
    if np.isnan(p):  # both classes are ruled out
        return "-"
    return "> 99.9%" if 0.999 < p <= 1 else "< 0.1%" if 0 <= p < 0.001 else f"{p:.1%}"


def _factor(weight: float) -> str:
    """A weight of evidence as what it multiplies the odds by."""
    if not np.isfinite(weight):
        return "×∞"
    return "> ×10,000" if abs(weight) > np.log(10_000) else f"×{np.exp(abs(weight)):,.2f}"


def _family_and_prior(model: Estimator, name: Any) -> tuple[Any, str, Any]:
    fitted, family = model.fitted_, type(model.features_[name]).__name__
    if name in model.parents_:
        family += f", given {model.parents_[name]}"
    block = fitted.block_of(name[0] if isinstance(name, tuple) else name)
    prior = str(block.posterior.stated_prior(block.columns, fitted.classes))
    # A number for each of many bins or levels would fill the page.
    return name, family, prior if len(prior) <= 120 else f"{prior.partition('(')[0]}(...)"

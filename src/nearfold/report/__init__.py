"""Results as one HTML page."""

from nearfold.report.clusters import cluster_table
from nearfold.report.compare import compare_page
from nearfold.report.compare_summary import describe_diagnostics, describe_trial, recommend
from nearfold.report.doubts import doubts_about
from nearfold.report.embed import embed_page, placed_page
from nearfold.report.embed_summary import (
    describe_collapse,
    describe_data,
    describe_fit,
    describe_measure,
)
from nearfold.report.label import label_page
from nearfold.report.origin import Checksum, Origin, of_table, of_values
from nearfold.report.page import Page
from nearfold.report.samples import Sample, samples_page
from nearfold.report.summary import (
    counted,
    describe_agreement,
    describe_choice,
    describe_labelled,
    describe_match,
    describe_model,
    describe_unseen,
    describe_values,
    describe_weights,
)
from nearfold.report.votes import rows_to_draw

__all__ = [
    "Checksum",
    "Origin",
    "Page",
    "Sample",
    "cluster_table",
    "compare_page",
    "counted",
    "describe_agreement",
    "describe_choice",
    "describe_collapse",
    "describe_data",
    "describe_diagnostics",
    "describe_fit",
    "describe_labelled",
    "describe_match",
    "describe_measure",
    "describe_model",
    "describe_trial",
    "describe_unseen",
    "describe_values",
    "describe_weights",
    "doubts_about",
    "embed_page",
    "label_page",
    "of_table",
    "of_values",
    "placed_page",
    "recommend",
    "rows_to_draw",
    "samples_page",
]

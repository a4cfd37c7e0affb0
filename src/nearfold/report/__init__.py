"""Results as one HTML page."""

from nearfold.report.doubts import doubts_about
from nearfold.report.label import classes_listed, label_page
from nearfold.report.origin import Origin, of_table, of_values
from nearfold.report.page import Page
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

__all__ = [
    "Origin",
    "Page",
    "classes_listed",
    "counted",
    "describe_agreement",
    "describe_choice",
    "describe_labelled",
    "describe_match",
    "describe_model",
    "describe_unseen",
    "describe_values",
    "describe_weights",
    "doubts_about",
    "label_page",
    "of_table",
    "of_values",
]

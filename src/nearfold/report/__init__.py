"""Results as one HTML page."""

from nearfold.report.doubts import doubts_about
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
]

"""Vet a survey's objects by eye, and put the verdicts to use."""

from astro_nebula.review.labels import ReviewedFrame, merge_verdicts, reviewed_frames
from astro_nebula.review.page import write_review

__all__ = ["ReviewedFrame", "merge_verdicts", "reviewed_frames", "write_review"]

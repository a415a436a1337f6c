"""Submissions, ranking and the report."""

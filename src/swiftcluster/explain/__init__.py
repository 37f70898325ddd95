"""Describing a clustering: its summary, its findings in words, and the HTML report."""

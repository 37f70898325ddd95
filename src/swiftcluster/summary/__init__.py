"""What a clustering looks like: its figures, and their display."""

from swiftcluster.summary.figures import Summary

__all__ = ["Summary"]

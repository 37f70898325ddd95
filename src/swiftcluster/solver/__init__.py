"""The algorithm, written once against sources and blocks."""

"""Blocks know how some rows are stored, and do the bulk work on them."""

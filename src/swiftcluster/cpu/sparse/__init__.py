"""Rows in compressed sparse row form."""

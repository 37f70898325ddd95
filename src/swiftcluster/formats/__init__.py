"""Readers, which yield batches of Arrow columns and notes, and writers, which take them back."""

"""Assigning rows at the least cost that keeps each group's size or weight within limits."""

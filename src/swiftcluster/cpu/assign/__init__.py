"""Assigners: ways to find each row's nearest centre. All give the same answer."""

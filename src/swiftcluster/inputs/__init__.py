"""Checking what callers pass, and bringing it into the form that blocks take."""

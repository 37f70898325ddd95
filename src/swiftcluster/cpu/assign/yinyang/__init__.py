"""Yinyang k-means (Ding et al., 2015) on 8-bit or 16-bit codes."""

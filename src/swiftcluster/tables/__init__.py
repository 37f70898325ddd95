"""Table files: reading their cells, choosing columns, finding numbers, and writing them back.

Each step takes a `Sheet`, which is one file's cells, and knows nothing of the others.
"""

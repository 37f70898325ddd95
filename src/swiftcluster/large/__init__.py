"""Data in files and on Dask clusters, as datasets that a model can open."""

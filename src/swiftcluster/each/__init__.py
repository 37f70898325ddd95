"""`cluster_each`: one fit for each of many problems."""

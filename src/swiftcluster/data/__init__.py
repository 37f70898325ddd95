"""From what callers pass to prepared rows: the schema, the preparation and the data sets."""

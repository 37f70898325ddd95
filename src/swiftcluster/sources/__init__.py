"""Sources know where blocks live. They hold no k-means logic."""

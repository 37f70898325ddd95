"""Side-by-side timings of swiftcluster and its peers: `python -m benchmarks --help`."""

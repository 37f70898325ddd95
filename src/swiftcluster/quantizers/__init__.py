"""Product and residual quantizers: rows as a few small codes."""

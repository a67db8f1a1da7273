"""One reader for each format, each into a `RawScan`."""

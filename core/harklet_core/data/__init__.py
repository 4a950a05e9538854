"""Listing, reading, validating and splitting data sets of recordings."""

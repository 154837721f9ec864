"""From files to records, words and counts."""

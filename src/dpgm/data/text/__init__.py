"""From strings to counts: chunks between spaces, the words in a chunk, and the terms that words count as."""

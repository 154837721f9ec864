"""What all topic models share: their documents, topics, edits, steering, updates and refits."""

"""Gets a benchmark's rows from the hub or from a folder, leaving the images where they are."""

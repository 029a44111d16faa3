"""report.html: one file that fetches nothing."""

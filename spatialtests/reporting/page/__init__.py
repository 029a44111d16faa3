"""report.html: one file that opens offline. Python packs the run into it, and the modules in scripts/ show it."""

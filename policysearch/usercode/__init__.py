"""Users' own Python code: loading it, running it repeatably, and finding the files that it reads."""

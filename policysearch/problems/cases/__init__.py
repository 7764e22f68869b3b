"""Published case studies that are small enough to be matrices. See docs/case-studies.md."""

"""Files: from bytes to tables and arrays, and back."""

"""Planning the mark of a PDF, and writing its copies."""

"""PDF files: opening them, finding their glyphs and images, drawing pages, and writing copies.

pikepdf reads and writes the file's objects. PDFium draws pages and measures glyphs, and has no part
in writing a copy, so a new version of it cannot change a work's mark.
"""

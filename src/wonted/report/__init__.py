"""Self-contained HTML pages that explain a result."""

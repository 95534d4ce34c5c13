"""Series and images, and reading them from files and frames."""

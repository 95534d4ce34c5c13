"""The HTTP interface and the page of `wonted serve`."""

"""From files and objects to tables. Nothing here depends on how a task reads them."""

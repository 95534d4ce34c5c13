"""Meta-training on a user's own data: a folder in, a prior out."""

from wonted.errors import needs_extra

with needs_extra("torch", "Meta-training"):
    from wonted.meta_training.run import meta_train

__all__ = ["meta_train"]

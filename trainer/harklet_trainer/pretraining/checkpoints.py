"""Saves and loads JAX pytrees of arrays as NumPy archives, without pickle."""

import io
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from harklet_core.files import write_atomically


def save_arrays(path: Path, *unnamed: Any, **named: Any) -> None:
    """Write a compressed archive of the `unnamed` and `named` arrays to `path`, atomically."""
    content = io.BytesIO()
    np.savez_compressed(content, *unnamed, allow_pickle=False, **named)
    write_atomically(path, content.getvalue())


def save_tree(path: Path, tree: object) -> None:
    """Write the leaves of `tree` to `path`, in order."""
    save_arrays(path, *jax.tree.leaves(tree))


def load_tree[Tree](path: Path, template: Tree) -> Tree:
    """Return the tree that `save_tree` wrote to `path`, which has the structure of `template`."""
    with np.load(path) as archive:
        tree: Tree = jax.tree.unflatten(jax.tree.structure(template), map(jnp.asarray, archive.values()))
    return tree

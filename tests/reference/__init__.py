"""CART by exhaustive search, in plain NumPy: the definition that the Rust core is tested against.

Read `criteria` (what a group of rows costs), `splits` (every way to divide a node), `growing`
and `pruning`, in that order. Nothing here is fast, and nothing imports dtrs.
"""

"""Boosting that chooses its own settings.

1. `settings` has a few unlike ways to grow trees, and the rounds that a table may spend.
2. `search` tries each at a high learning rate, on `folds` of the rows.
3. It keeps the blend that scores best, and runs that again at a lower rate.
4. The runs' trees make one sum, in which `encodings` of many-level columns are sets of levels.
"""

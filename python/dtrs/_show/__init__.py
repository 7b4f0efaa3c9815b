"""A `FittedModel` for people to read: text, rules, explanations and pictures."""

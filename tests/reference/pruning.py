"""Minimal cost-complexity pruning. Costs and alphas are per unit of the root's weight."""

from dataclasses import replace
from math import hypot, sqrt

from tests.reference.growing import preorder


def leaves(node):
    return [below for below in preorder(node) if not below.children]


def leaf_cost(node):
    return sum(leaf.cost for leaf in leaves(node))


def pruned(root, alpha):
    """Return the smallest subtree that minimises its leaves' cost plus alpha for each leaf."""
    price = alpha * root.weight

    def best(node):
        kept = replace(node, children=tuple(best(child) for child in node.children))
        pays = leaf_cost(kept) + price * (len(leaves(kept)) - 1) < node.cost
        return kept if pays else replace(node, split=None, children=())

    return best(root) if alpha > 0 else root


def pruning_path(root, tie):
    """Cut the weakest link until none is left. Return each step's alpha and the cost after it.

    Links whose alphas differ by at most `tie` are cut in one step.
    """

    def strength(node):
        return (node.cost - leaf_cost(node)) / (len(leaves(node)) - 1) / root.weight

    def copy(node):
        return replace(node, children=tuple(copy(child) for child in node.children))

    root = copy(root)
    alphas, costs = [0.0], [leaf_cost(root) / root.weight]
    while root.children:
        weakest = min((node for node in preorder(root) if node.children), key=strength)
        if strength(weakest) > alphas[-1] + tie:
            alphas.append(strength(weakest))
            costs.append(None)
        weakest.split, weakest.children = None, ()
        costs[-1] = leaf_cost(root) / root.weight
    return alphas, costs


def one_standard_error(losses, weights):
    """Choose a subtree, given each one's held-out loss on each row, the largest first.

    Take the smallest within a standard error of the best. While larger ones, up to the best, are
    clearly better, move to the smallest of them that is not clearly worse than the best of them.
    """
    total = sum(weights)

    def mean(values):
        return sum(weight * value for weight, value in zip(weights, values, strict=True)) / total

    def is_clearly_better(one, other):
        terms = [w * (b - a) for w, a, b in zip(weights, losses[one], losses[other], strict=True)]
        return sum(terms) > 3 * hypot(*terms)

    errors = [mean(row) for row in losses]
    steps = range(len(losses))
    best = max(step for step in steps if errors[step] <= min(errors) * (1 + 1e-12))
    variance = mean((loss - errors[best]) ** 2 for loss in losses[best])
    limit = errors[best] + sqrt(variance) * hypot(*weights) / total
    chosen = max(step for step in steps if errors[step] <= limit)
    while better := [step for step in range(best, chosen) if is_clearly_better(step, chosen)]:
        least = min(better, key=errors.__getitem__)
        chosen = max(step for step in better if not is_clearly_better(least, step))
    return chosen

"""Slow, plain answers that share no code with the solver."""

import itertools

import numpy as np
from scipy import sparse


def differences(shape, spacing=None, mask=None):
    """One sparse matrix of forward differences for each axis."""
    spacing = np.ones(len(shape)) if spacing is None else np.divide(spacing, min(spacing))
    inside = np.ones(shape, bool) if mask is None else mask
    index = np.arange(inside.size).reshape(shape)
    matrices = []
    for axis, step in enumerate(spacing):
        here, there = np.delete(index, -1, axis).ravel(), np.delete(index, 0, axis).ravel()
        values = (inside.flat[here] & inside.flat[there]) / step
        entries = np.r_[-values, values], (np.r_[here, here], np.r_[here, there])
        matrices.append(sparse.csr_array(entries, shape=(inside.size, inside.size)))
    return matrices


def energies(labellings, costs, edge_weights=1.0, smoothness=1.0, spacing=None, mask=None):
    """The energy of each of a stack of labellings, numbered from 1."""
    flat = np.reshape(labellings, (len(labellings), -1)).T
    weights = np.broadcast_to(edge_weights, costs.shape[1:]).ravel()
    matrices = differences(costs.shape[1:], spacing, mask)
    total = 0.0
    for label, cost in enumerate(costs, 1):
        u = (flat == label).astype(float)
        total += np.where(u > 0, cost.reshape(-1, 1), 0).sum(axis=0)
        total += smoothness / 2 * weights @ np.sqrt(sum((matrix @ u) ** 2 for matrix in matrices))
    return total


def all_labellings(labels, shape):
    return np.array(list(itertools.product(range(1, labels + 1), repeat=np.prod(shape)))).reshape(-1, *shape)


def relaxed_program(costs, edge_weights=1.0, smoothness=1.0, spacing=None, mask=None, scribbles=None):
    """The variable u (pixels by labels), the objective and the constraints, for CVXPY."""
    import cvxpy as cp

    shape = costs.shape[1:]
    u = cp.Variable((np.prod(shape), len(costs)), nonneg=True)
    weights = np.broadcast_to(edge_weights, shape).ravel()
    objective = cp.sum(cp.multiply((costs if mask is None else costs * mask).reshape(len(costs), -1).T, u))
    matrices = differences(shape, spacing, mask)
    for label in range(len(costs)):
        objective += smoothness / 2 * weights @ cp.norm(cp.vstack([m @ u[:, label] for m in matrices]), axis=0)
    constraints = [cp.sum(u, axis=1) == 1]
    if scribbles is not None:
        marked = np.flatnonzero(scribbles if mask is None else scribbles * mask)
        constraints.append(u[marked, scribbles.flat[marked] - 1] == 1)
    return u, objective, constraints


def offsets_of(footprint):
    footprint = np.asarray(footprint)
    return [offset for offset in np.argwhere(footprint) - np.array(footprint.shape) // 2 if offset.any()]


def ball(radius, spacing):
    """The offsets within a physical radius."""
    axes = [np.arange(-int(radius / step), int(radius / step) + 1) for step in spacing]
    return [z for z in itertools.product(*axes) if any(z) and np.linalg.norm(np.multiply(z, spacing)) <= radius]


def pairs(shape, offset):
    """The flat indices of all pixels p and p + offset in the image."""
    places = np.indices(shape).reshape(len(shape), -1).T
    inside = ((places + offset >= 0) & (places + offset < shape)).all(axis=1)
    return np.flatnonzero(inside), np.ravel_multi_index(tuple((places[inside] + offset).T), shape)


def breaking(labellings, rule, offsets):
    """For a stack of labellings, the pixels of `avoid` that lie at one of the offsets from `label`."""
    flat = np.reshape(labellings, (len(labellings), -1))
    is_source, near = np.isin(flat, rule.label), np.zeros(flat.shape, bool)
    for offset in offsets:
        here, there = pairs(np.shape(labellings)[1:], offset)
        near[:, there] |= is_source[:, here]
    return (near & np.isin(flat, rule.avoid)).reshape(np.shape(labellings))


def rule_program(u, shape, rule, offsets, mask=None):
    """A rule's term and constraints for CVXPY, as the hinge on the dilation."""
    import cvxpy as cp

    inside = np.ones(np.prod(shape), bool) if mask is None else mask.ravel()
    source, target = (cp.sum(u[:, np.atleast_1d(side) - 1], axis=1) for side in (rule.label, rule.avoid))
    here, there = np.concatenate([pairs(shape, offset) for offset in offsets], axis=1)
    here, there = np.compress(inside[here] & inside[there], [here, there], axis=1)
    if np.isinf(rule.penalty):
        return 0, [source[here] + target[there] <= 1]
    dilation = cp.Variable(u.shape[0], nonneg=True)
    return rule.penalty * cp.sum(cp.pos(dilation + target - 1)), [dilation[there] >= source[here]]


def paper_densities(colours, scribbles, spacing, sigma, alpha, conditional):
    """Equations 9 to 14 as a plain sum. `colours` has its channels last."""
    places = np.indices(scribbles.shape).reshape(scribbles.ndim, -1).T * np.divide(spacing, min(spacing))
    colours = colours.reshape(len(places), -1).astype(float)
    densities = []
    for label in np.unique(scribbles[scribbles > 0]):
        marked = scribbles.ravel() == label
        apart = ((places[:, None] - places[marked]) ** 2).sum(axis=-1)
        colour = np.exp(-((colours[:, None] - colours[marked]) ** 2).sum(axis=-1) / (2 * sigma**2))
        position = np.ones_like(apart)
        if np.isfinite(alpha):
            rho = np.maximum(alpha * np.sqrt(apart.min(axis=1, keepdims=True)), 1)
            position = np.exp(-apart / (2 * rho**2)) / rho
        densities.append((colour * position).mean(axis=1) / (position.mean(axis=1) if conditional else 1))
    return np.reshape(densities, (-1, *scribbles.shape))

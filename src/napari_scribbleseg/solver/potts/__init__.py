"""The convex Potts model, solved by primal-dual iteration on tiles."""

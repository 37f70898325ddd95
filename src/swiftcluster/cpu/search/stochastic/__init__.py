"""The kernels of the stochastic search. `solver.stochastic` has the method and its schedule."""

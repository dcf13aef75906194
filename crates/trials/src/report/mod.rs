//! Solve rates, the grid of tasks by contender, and the pick.

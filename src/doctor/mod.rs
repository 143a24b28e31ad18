//! Checks of a program and of the daemon's surroundings.

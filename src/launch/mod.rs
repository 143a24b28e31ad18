//! Starts a job and stays out of its way.

//! Copies a job's unflushed FxT buffer to its tail file.

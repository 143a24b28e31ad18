//! Finds traces and follows them; replays one.

//! The tail file: the records that FxT has not flushed yet.

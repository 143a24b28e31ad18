//! Each diagnosis has a job that raises it, and healthy jobs raise none.

mod applications;
mod live;
mod recorded;

//! One transfer of data between memory nodes.

use serde::{Deserialize, Serialize};

use crate::starpu::Urgency;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub id: u64,
    pub src: u32,
    pub dst: u32,
    pub bytes: u64,
    pub handle: u64,
    pub urgency: Urgency,
    pub start: u64,
    /// An earlier transfer may have had the same id.
    pub is_repeat: bool,
}

//! data.rec: the data handles.

use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::model::{Change, Handle, Model};

#[inline(always)]
pub(super) fn apply(out: &mut Buffer, context: &RankContext, model: &Model, change: Change) {
    match change {
        Change::Unregistered { handle, data: Some(data) } => write(out, context, handle, data),
        Change::Ended => {
            model.handles().into_iter().for_each(|(handle, data)| write(out, context, handle, data))
        }
        _ => {}
    }
}

fn write(out: &mut Buffer, context: &RankContext, handle: u64, data: &Handle) {
    out.put("Handle: ").hex(handle, 1).put("\nHomeNode: ").signed(data.home_node);
    if let Some(rank) = context.rank {
        out.put("\nMPIRank: ").signed(rank);
    }
    if let Some(name) = &data.name {
        escape::field(out.put("\nName: "), name.as_bytes());
    }
    out.put("\nSize: ").number(data.size);
    if data.max_size != -1 {
        out.put("\nMaxSize: ").signed(data.max_size);
    }
    if let Some(description) = &data.description {
        escape::field(out.put("\nDescription: "), description.as_bytes());
    }
    if let Some(parent) = data.parent {
        out.put("\nParentHandle: ").hex(parent, 1);
    }
    if !data.coordinates.is_empty() {
        out.put("\nCoordinates: ").list(data.coordinates.iter().copied(), " ", Buffer::number);
    }
    let owner = data.owner.map_or(context.rank_number(), i64::from);
    for (field, value) in [("\nMPIOwner: ", owner), ("\nMPITag: ", data.mpi_tag.unwrap_or(-1))] {
        if value >= 0 {
            out.put(field).signed(value);
        }
    }
    out.put("\n\n");
}

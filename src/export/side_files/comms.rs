//! comms.rec: the messages between ranks.

use crate::export::buffer::Buffer;
use crate::pipeline::merge::{MergedRank, Message};

pub(super) fn write(out: &mut Buffer, message: &Message, [sender, receiver]: [&MergedRank; 2]) {
    let Message { send, receive, .. } = *message;
    out.put("Src: ")
        .signed(sender.rank.unwrap_or(0))
        .put("\nDst: ")
        .signed(receiver.rank.unwrap_or(0));
    out.put("\nTag: ").signed(send.tag);
    out.put("\nSendTime: ").fine_time(send.time).put("\nRecvTime: ").fine_time(receive.time);
    out.put("\nSendHandle: ").hex(send.handle, 1).put("\nRecvHandle: ").hex(receive.handle, 1);
    for (field, place, job) in
        [("\nSendJobId: ", sender, send.job), ("\nRecvJobId: ", receiver, receive.job)]
    {
        if let Some(job) = job {
            out.put(field).put(&place.prefix).number(job);
        }
    }
    out.put("\nSize: ")
        .number(send.bytes)
        .put("\nPriority: ")
        .signed(send.priority)
        .put("\nType: ")
        .put(send.kind());
    out.put("\nSendNumaNodes: ")
        .bitmap(send.numa_nodes)
        .put("\nRecvNumaNodes: ")
        .bitmap(receive.numa_nodes)
        .put("\n\n");
}

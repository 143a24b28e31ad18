//! Which MPI call a type of record enters or leaves.

/// Type 1 enters the first of these, type 3 the second, and so on.
const CALLS: &str = "\
    Allgather Allgatherv Allreduce Alltoall Alltoallv Barrier Bcast Gather Gatherv Op_create \
    Op_free Reduce_scatter Reduce Scan Scatter Scatterv Attr_delete Attr_get Attr_put Comm_compare \
    Comm_create Comm_dup Comm_free Comm_group Comm_rank Comm_remote_group Comm_remote_size \
    Comm_size Comm_split Comm_test_inter Group_compare Group_difference Group_excl Group_free \
    Group_incl Group_intersection Group_rank Group_range_excl Group_range_incl Group_size \
    Group_translate_ranks Group_union Intercomm_create Intercomm_merge Keyval_create Keyval_free \
    Abort Error_class Errhandler_create Errhandler_free Errhandler_get Error_string Errhandler_set \
    Get_processor_name Initialized Wtick Wtime Address Bsend Bsend_init Buffer_attach \
    Buffer_detach Cancel Request_free Recv_init Send_init Get_elements Get_count Ibsend Iprobe \
    Irecv Irsend Isend Issend Pack Pack_size Probe Recv Rsend Rsend_init Send Sendrecv \
    Sendrecv_replace Ssend Ssend_init Start Startall Test Testall Testany Test_cancelled Testsome \
    Type_commit Type_contiguous Type_extent Type_free Type_hindexed Type_hvector Type_indexed \
    Type_lb Type_size Type_struct Type_ub Type_vector Unpack Wait Waitall Waitany Waitsome \
    Cart_coords Cart_create Cart_get Cart_map Cart_shift Cartdim_get Dims_create Graph_create \
    Graph_get Graph_map Graph_neighbors Graph_neighbors_count Graphdims_get Topo_test Recv_idle \
    Cart_rank Cart_sub";

const LATER_CALLS: [(u16, &str); 4] =
    [(1002, "Finalize"), (2000, "Comm_spawn"), (3000, "Comm_get_name"), (3002, "Comm_set_name")];

/// Each call's name, by the type that enters it. The next type leaves it.
pub fn by_entering_type() -> foldhash::HashMap<u16, String> {
    let numbered = (1..).step_by(2).zip(CALLS.split(' '));
    numbered.chain(LATER_CALLS).map(|(kind, name)| (kind, format!("MPI_{name}"))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_call_is_missing_from_the_middle() {
        let calls = super::by_entering_type();
        let marks = [(21, "MPI_Op_free"), (161, "MPI_Send"), (251, "MPI_Cart_sub")];
        for (kind, name) in marks {
            assert_eq!(calls[&kind], name);
        }
    }
}

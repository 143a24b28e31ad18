# mypy: ignore-errors
"""Writes otf2-events/archive.tar.xz with OTF2's own bindings (pip install otf2). A tick is a millisecond."""

import tarfile
import tempfile
from pathlib import Path

import otf2
from otf2.enums import GroupType, LocationType, Paradigm

with tempfile.TemporaryDirectory() as folder:
    with otf2.writer.open(folder, timer_resolution=1000) as trace:
        defined = trace.definitions
        node = defined.system_tree_node("node1")
        ranks = [defined.location_group(f"MPI Rank {rank}", system_tree_parent=node) for rank in range(2)]
        threads = [defined.location("Master thread", group=rank) for rank in ranks]
        sender, receiver = map(trace.event_writer_from_location, threads)
        defined.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=threads)
        both = defined.group("world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=[0, 1])
        world = defined.comm("MPI_COMM_WORLD", both)

        main = defined.calling_context(defined.region("main"), None, None)
        solve = defined.calling_context(defined.region("solve"), None, main)
        sender.calling_context_enter(0, main, 2)
        sender.calling_context_enter(10, solve, 2)
        sender.calling_context_sample(20, solve, 1, defined.interrupt_generator("timer", period=1))
        sender.calling_context_leave(50, solve)

        # Two receives complete in the opposite order, behind one that never does.
        for request in [9, 1, 2]:
            receiver.mpi_irecv_request(60, request)
        sender.mpi_send(100, 1, world, 7, 1000)
        sender.mpi_send(200, 1, world, 7, 8)
        receiver.mpi_irecv(300, 0, world, 7, 8, 2)
        receiver.mpi_irecv(400, 0, world, 7, 1000, 1)
        # A send is cancelled.
        sender.mpi_isend(410, 1, world, 7, 1, 5)
        sender.mpi_request_cancelled(420, 5)
        # Two messages are taken by probes, and received after a later one.
        for time in [500, 510, 520]:
            sender.mpi_send(time, 1, world, 7, time)
        receiver.mpi_probe(600, 0, world, 7, 1)
        receiver.mpi_probe(610, 0, world, 7, 2)
        receiver.mpi_recv(700, 0, world, 7, 520)
        receiver.mpi_imrecv_request(710, 2, 3)
        receiver.mpi_imrecv(800, 3, 510)
        receiver.mpi_mrecv(900, 1, 500)
        sender.calling_context_leave(1000, main)

        for number in range(24):
            sensor = defined.location(f"sensor {number}", type=LocationType.METRIC, group=ranks[0])
            trace.event_writer_from_location(sensor).metric(500, defined.metric(f"power{number}", unit="W"), 100.0)
        stream = defined.location("GPU[0:0]", type=LocationType.ACCELERATOR_STREAM, group=ranks[0])
        trace.event_writer_from_location(stream).enter(100, defined.region("kernel"))
        trace.event_writer_from_location(stream).leave(900, defined.region("kernel"))

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", 0
        return entry

    with tarfile.open(Path(__file__).parent / "otf2-events/archive.tar.xz", "w:xz") as archive:
        for path in sorted(Path(folder).iterdir()):
            archive.add(path, path.name, filter=without_owner)

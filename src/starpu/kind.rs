//! The kinds of worker, and how StarPU numbers them.

use crate::text::named::named_enum;

named_enum! {
    pub enum WorkerKind {
        Cpu = "cpu",
        Cuda = "cuda",
        OpenCl = "opencl",
        Hip = "hip",
        Sycl = "sycl",
        Fpga = "fpga",
        Mic = "mic",
        /// A core of another machine, driven over MPI.
        Mpi = "mpi",
        /// The same over TCP.
        Tcp = "tcpip",
        Unknown = "unknown",
    }
}

impl WorkerKind {
    /// A key for the order in which kinds are listed.
    pub fn gpus_first(self) -> (bool, WorkerKind) {
        (!self.is_gpu(), self)
    }

    pub(super) fn from_key(key: u64, old_numbering: bool) -> WorkerKind {
        use WorkerKind::*;
        match (key, old_numbering) {
            (0x101, true) | (0x100, false) => Cpu,
            (0x102, true) | (0x101, false) => Cuda,
            (0x103, true) | (0x102, false) => OpenCl,
            (0x104, true) => Mic,
            (0x104, false) => Fpga,
            (0x106, true) | (0x105, false) => Mpi,
            (0x106, false) => Tcp,
            (0x107, false) => Hip,
            (0x108, false) => Sycl,
            _ => Unknown,
        }
    }

    /// The kind that the same number means in the other of StarPU's two numberings.
    pub fn renumbered(self, to_old_numbering: bool) -> WorkerKind {
        let key = (0x100..=0x108).find(|&key| WorkerKind::from_key(key, !to_old_numbering) == self);
        key.map_or(WorkerKind::Unknown, |key| WorkerKind::from_key(key, to_old_numbering))
    }

    pub fn is_gpu(self) -> bool {
        matches!(self, WorkerKind::Cuda | WorkerKind::OpenCl | WorkerKind::Hip | WorkerKind::Sycl)
    }

    /// As StarPU spells it.
    pub fn title(self) -> &'static str {
        match self {
            WorkerKind::Cpu => "CPU",
            WorkerKind::Cuda => "CUDA",
            WorkerKind::OpenCl => "OpenCL",
            WorkerKind::Hip => "HIP",
            WorkerKind::Sycl => "SYCL",
            WorkerKind::Fpga => "FPGA",
            WorkerKind::Mic => "MIC",
            WorkerKind::Mpi => "MPI_MS",
            WorkerKind::Tcp => "TCPIP_MS",
            WorkerKind::Unknown => "Unknown",
        }
    }
}

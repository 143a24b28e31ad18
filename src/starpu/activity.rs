//! What threads and memory nodes do, under the names that StarPU's tools know.

use serde::{Deserialize, Serialize};

/// Declares an enum whose members have a short and a long name.
macro_rules! activities {
    ($(#[$meta:meta])* $type:ident { $($member:ident $short:literal $long:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $type {
            $($member,)+
        }

        impl $type {
            pub const ALL: [$type; [$($short),+].len()] = [$($type::$member),+];

            pub const SHORT_NAMES: [&str; Self::ALL.len()] = [$($short),+];

            pub const fn short_name(self) -> &'static str {
                Self::SHORT_NAMES[self as usize]
            }

            pub const fn long_name(self) -> &'static str {
                match self {
                    $($type::$member => $long,)+
                }
            }
        }
    };
}

activities! {
    /// What a worker, an application thread or the MPI thread does.
    Activity {
        Idle "I" "Idle",
        Initializing "In" "Initializing",
        Deinitializing "D" "Deinitializing",
        FetchingInput "Fi" "FetchingInput",
        PushingOutput "Po" "PushingOutput",
        Callback "C" "Callback",
        Overhead "B" "Overhead",
        ParallelSync "Ps" "Parallel sync",
        Executing "E" "Executing",
        Scheduling "Sc" "Scheduling",
        Sleeping "Sl" "Sleeping",
        Progressing "P" "Progressing",
        Unpartitioning "U" "Unpartitioning",
        Hypervisor "H" "Hypervisor",
        Building "Bu" "Building task",
        Submitting "Su" "Submitting task",
        Throttling "Th" "Throttling task submission",
        MpiDecoding "MD" "Decoding task for MPI",
        MpiPreparing "MPr" "Preparing task for MPI",
        MpiPostProcessing "MPo" "Post-processing task for MPI",
        WaitingForTask "W" "Waiting task",
        WaitingForAll "WA" "Waiting all tasks",
        Processing "P" "Processing",
        Polling "Pl" "Polling",
        DriverRun "Dr" "DriverRun",
        UserTesting "UT" "UserTesting",
        UserWaiting "UW" "UserWaiting",
        SendSubmitted "SdS" "SendSubmitted",
        ReceiveSubmitted "RvS" "ReceiveSubmitted",
        SendCompleted "SdC" "SendCompleted",
        ReceiveCompleted "RvC" "ReceiveCompleted",
        DetachedTesting "DT" "DT",
        TestingDetached "TD" "Testing Detached",
        MpiTest "MT" "MPI Test",
    }
}

activities! {
    /// What a memory node's manager does.
    MemoryActivity {
        Allocating "A" "Allocating",
        Reusing "Ar" "AllocatingReuse",
        Freeing "F" "Freeing",
        WritingBack "W" "WritingBack",
        WritingBackAsync "Wa" "WritingBackAsync",
        Reclaiming "R" "Reclaiming",
        Copying "Co" "DriverCopy",
        CopyingAsync "CoA" "DriverCopyAsync",
    }
}

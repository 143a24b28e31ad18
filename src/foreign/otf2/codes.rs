//! OTF2's numbers, for its reader and its writer.

pub const CHUNK_HEADER_BYTES: usize = 18;

// The frame of a file.
pub const CHUNK_START: u8 = 3;
pub const NEXT_CHUNK: u8 = 0;
pub const LAST_CHUNK: u8 = 2;

// Events.
pub const TIME: u8 = 5;
pub const ATTRIBUTES: u8 = 6;
pub const ENTER: u8 = 12;
pub const LEAVE: u8 = 13;
pub const SEND: u8 = 14;
pub const ISEND: u8 = 15;
pub const ISEND_COMPLETE: u8 = 16;
pub const IRECEIVE_REQUEST: u8 = 17;
pub const RECEIVE: u8 = 18;
pub const IRECEIVE: u8 = 19;
pub const REQUEST_CANCELLED: u8 = 21;
pub const METRIC: u8 = 31;
pub const CONTEXT_ENTER: u8 = 66;
pub const CONTEXT_LEAVE: u8 = 67;
pub const CONTEXT_SAMPLE: u8 = 68;
pub const PROBE: u8 = 89;
pub const MATCHED_RECEIVE: u8 = 90;
pub const MATCHED_REQUEST: u8 = 91;
pub const MATCHED_IRECEIVE: u8 = 92;

// The archive's definitions.
pub const CLOCK: u8 = 5;
pub const STRING: u8 = 10;
pub const ATTRIBUTE: u8 = 11;
pub const SYSTEM_NODE: u8 = 12;
pub const LOCATION_GROUP: u8 = 13;
pub const LOCATION: u8 = 14;
pub const REGION: u8 = 15;
pub const GROUP: u8 = 18;
pub const METRIC_MEMBER: u8 = 19;
pub const METRIC_CLASS: u8 = 20;
pub const METRIC_INSTANCE: u8 = 21;
pub const COMMUNICATOR: u8 = 22;
pub const CALLING_CONTEXT: u8 = 34;

// Types of locations.
pub const METRIC_LOCATION: u8 = 3;

// A location's own definitions. An id map gives its ids of one kind as global ones.
pub const ID_MAP: u8 = 5;
pub const CLOCK_OFFSET: u8 = 6;

// Types of values.
pub const FLOAT: u8 = 9;
pub const DOUBLE: u8 = 10;
pub const STRING_ID: u8 = 11;

// Types of groups.
pub const ALL_LOCATIONS_GROUP: u8 = 4;
pub const COMMUNICATOR_GROUP: u8 = 5;
pub const SELF_GROUP: u8 = 6;

// Paradigms.
pub const USER_PARADIGM: u8 = 1;
pub const MPI_PARADIGM: u8 = 4;

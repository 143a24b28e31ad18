//! The data handles that are registered, by their address in the job.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Model;
use super::memory::{hashed_bytes, text_bytes};
use super::saving::{saved_as_tuple, sorted_map};
use crate::base::{self, List, Pairs, copy_fields, ensure};
use crate::fxt::Text;
use crate::model::Validator;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "SavedHandle", into = "SavedHandle")]
pub struct Handle {
    pub size: u64,
    /// -1 for none.
    pub max_size: i64,
    pub home_node: i32,
    /// The handle that this one is a part of. Only StarPU 1.5 tells, and gives 0 for none.
    pub parent: Option<u64>,
    pub name: Option<Arc<str>>,
    pub description: Option<Arc<str>>,
    pub coordinates: SmallVec<[u64; 2]>,
    pub owner: Option<i32>,
    pub mpi_tag: Option<i64>,
    /// How many handles came before it.
    number: u64,
}

impl Handle {
    fn new(number: u64) -> Handle {
        Handle {
            size: 0,
            max_size: -1,
            home_node: 0,
            parent: None,
            name: None,
            description: None,
            coordinates: SmallVec::new(),
            owner: None,
            mpi_tag: None,
            number,
        }
    }

    /// Unlike its address, no other handle of the run has it.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The first two coordinates, as wide as the `int` that the program gave; 0 where it has none.
    pub fn place(&self) -> [u64; 2] {
        [0, 1].map(|axis| self.coordinates.get(axis).map_or(0, |&value| u64::from(value as u32)))
    }

    fn memory_bytes(&self) -> usize {
        let text = |text: &Option<Arc<str>>| text.as_ref().map_or(0, |text| text_bytes(text.len()));
        hashed_bytes::<(u64, Handle)>()
            + text(&self.name)
            + text(&self.description)
            + size_of_val(&*self.coordinates)
    }
}

saved_as_tuple! {
    Handle as SavedHandle {
        size: u64,
        max_size: i64,
        home_node: i32,
        parent: Option<u64>,
        name: Option<Arc<str>>,
        description: Option<Arc<str>>,
        coordinates: SmallVec<[u64; 2]>,
        owner: Option<i32>,
        mpi_tag: Option<i64>,
        number: u64,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Handles {
    #[serde(serialize_with = "sorted_map")]
    by_address: HashMap<u64, Handle>,
    next_number: u64,
    bytes: usize,
}

impl Handles {
    /// Changes a handle, which is added if it is not known.
    #[inline(never)]
    pub fn update(&mut self, address: u64, change: impl FnOnce(&mut Handle)) {
        let handle = self.by_address.entry(address).or_insert_with(|| {
            let handle = Handle::new(self.next_number);
            self.next_number += 1;
            self.bytes += handle.memory_bytes();
            handle
        });
        self.bytes -= handle.memory_bytes();
        change(handle);
        self.bytes += handle.memory_bytes();
    }

    pub fn remove(&mut self, address: u64) -> Option<Handle> {
        let handle = self.by_address.remove(&address)?;
        self.bytes -= handle.memory_bytes();
        Some(handle)
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub fn release_spare_memory(&mut self) {
        self.by_address.shrink_to(2 * self.by_address.len().max(256));
    }

    /// Returns how many went.
    pub fn forget_oldest(&mut self, keep_bytes: usize) -> u64 {
        if self.bytes <= keep_bytes {
            return 0;
        }
        let mut by_age: Vec<_> =
            self.by_address.iter().map(|(&address, handle)| (handle.number, address)).collect();
        by_age.sort_unstable();
        let mut forgotten = 0;
        for (_, address) in by_age {
            if self.bytes <= keep_bytes {
                break;
            }
            self.remove(address);
            forgotten += 1;
        }
        self.by_address.shrink_to_fit();
        forgotten
    }
}

impl Model {
    pub fn handle(&self, handle: u64) -> Option<&Handle> {
        self.data.handles.by_address.get(&handle)
    }

    /// The handles that are still registered, by address.
    pub fn handles(&self) -> Vec<(u64, &Handle)> {
        let all = self.data.handles.by_address.iter();
        let mut handles: Vec<_> = all.map(|(&address, data)| (address, data)).collect();
        handles.sort_unstable_by_key(|&(address, _)| address);
        handles
    }
}

/// An empty text is none.
pub(super) fn owned(text: Text) -> Option<Arc<str>> {
    let bytes = text.bytes();
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into())
}

impl Handles {
    pub fn to_base(&self) -> Pairs<u64, base::Handle> {
        let handles = self.by_address.iter().map(|(&address, handle)| {
            (
                address,
                copy_fields!(
                    handle,
                    base::Handle {
                        size,
                        max_size,
                        home_node,
                        parent,
                        owner,
                        mpi_tag,
                        number,
                        name: handle.name.as_deref().map(String::from),
                        description: handle.description.as_deref().map(String::from),
                        coordinates: List::of(&handle.coordinates)
                    }
                ),
            )
        });
        handles.collect()
    }

    pub fn from_base(saved: Pairs<u64, base::Handle>, valid: &Validator) -> base::Result<Handles> {
        let mut handles = Handles::default();
        for (address, saved) in saved.0.0 {
            valid.counts([saved.number])?;
            let mut texts = saved.name.iter().chain(&saved.description);
            ensure(texts.all(|text| text.len() <= base::MAX_TEXT_BYTES), "a text is too long")?;
            let handle = copy_fields!(
                saved,
                Handle {
                    size,
                    max_size,
                    home_node,
                    parent,
                    owner,
                    mpi_tag,
                    number,
                    name: saved.name.map(Arc::from),
                    description: saved.description.map(Arc::from),
                    coordinates: saved.coordinates.convert(u8::MAX.into(), Ok)?
                }
            );
            handles.next_number = handles.next_number.max(handle.number + 1);
            handles.bytes += handle.memory_bytes();
            ensure(handles.by_address.insert(address, handle).is_none(), "it has a handle twice")?;
        }
        Ok(handles)
    }
}

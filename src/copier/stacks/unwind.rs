//! Finds the calls in a copy of a stack, by the unwinding tables of the process's files.

use std::collections::BTreeSet;
use std::path::PathBuf;

use framehop::{ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Unwinder as _};
use object::{Object, ObjectSection, ReadCache};

use super::MOST_FRAMES;
use super::names::{first_address, open_file};
use super::snapshot::ThreadSnapshot;
use crate::copier::modules::Module;

#[cfg(target_arch = "aarch64")]
use framehop::aarch64::{CacheAarch64 as Cache, UnwinderAarch64 as Tables};
#[cfg(not(target_arch = "aarch64"))]
use framehop::x86_64::{CacheX86_64 as Cache, UnwinderX86_64 as Tables};

pub struct Unwinder<'a> {
    modules: &'a [Module<'a>],
    file_of: &'a dyn Fn(&Module) -> PathBuf,
    /// The tables of a module are read when a stack first leads into it: some are very large.
    read: BTreeSet<u64>,
    tables: Tables<Vec<u8>, MayAllocateDuringUnwind>,
    cache: Cache<MayAllocateDuringUnwind>,
}

impl<'a> Unwinder<'a> {
    pub fn new(modules: &'a [Module<'a>], file_of: &'a dyn Fn(&Module) -> PathBuf) -> Self {
        Unwinder {
            modules,
            file_of,
            read: BTreeSet::new(),
            tables: Tables::new(),
            cache: Cache::new(),
        }
    }

    /// An address within each call, innermost first. It ends where the tables do.
    pub fn calls(&mut self, thread: &ThreadSnapshot) -> Vec<u64> {
        let mut read_word = |address: u64| {
            let at = usize::try_from(address.checked_sub(thread.stack_pointer).ok_or(())?);
            let word = thread.stack.get(at.map_err(drop)?..).and_then(<[u8]>::first_chunk);
            word.map(|word| u64::from_ne_bytes(*word)).ok_or(())
        };
        #[cfg(target_arch = "aarch64")]
        let mut registers = framehop::aarch64::UnwindRegsAarch64::new(
            thread.link_register,
            thread.stack_pointer,
            thread.frame_pointer,
        );
        #[cfg(not(target_arch = "aarch64"))]
        let mut registers = {
            let _ = thread.link_register;
            framehop::x86_64::UnwindRegsX86_64::new(
                thread.address,
                thread.stack_pointer,
                thread.frame_pointer,
            )
        };

        let mut calls = Vec::new();
        let mut next = Some(framehop::FrameAddress::from_instruction_pointer(thread.address));
        while let Some(frame) = next.filter(|_| calls.len() < MOST_FRAMES) {
            let address = frame.address_for_lookup();
            let Some(module) = self.modules.iter().find(|module| module.holds(address)) else {
                break;
            };
            calls.push(address);
            if self.read.insert(module.address) {
                self.read_tables(module);
            }
            let caller =
                self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read_word);
            next = caller.ok().flatten().and_then(framehop::FrameAddress::from_return_address);
        }
        calls
    }

    fn read_tables(&mut self, module: &Module) -> Option<()> {
        let data = ReadCache::new(open_file(&(self.file_of)(module))?);
        let file = object::File::parse(&data).ok()?;
        let place = |name| {
            file.section_by_name(name)
                .map(|it| it.address()..it.address().saturating_add(it.size()))
        };
        let bytes = |name| Some(file.section_by_name(name)?.data().ok()?.to_vec());
        let sections = ExplicitModuleSectionInfo {
            base_svma: first_address(&file)?,
            text_svma: place(".text"),
            got_svma: place(".got"),
            eh_frame_svma: place(".eh_frame"),
            eh_frame: bytes(".eh_frame"),
            eh_frame_hdr_svma: place(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            ..Default::default()
        };
        let range = module.address..module.end;
        self.tables.add_module(framehop::Module::new(
            module.name().into(),
            range,
            module.address,
            sections,
        ));
        Some(())
    }
}
